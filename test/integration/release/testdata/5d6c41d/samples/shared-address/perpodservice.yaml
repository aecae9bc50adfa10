apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: broker
spec:
  addresses:
    mode: Shared # broker-0 gets port 9090, broker-1 9091, and so on.
    pool: one-address
  bootstrap: {} # Port 9089 leads to any ready broker.
  serviceTemplate:
    spec:
      externalTrafficPolicy: Local # Keeps the clients' addresses.
      ports:
      - {name: external, port: 9090}
