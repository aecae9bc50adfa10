apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ns
  annotations:
    perpod.io/services: ns
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: ns}
  template:
    metadata:
      labels: {app: ns}
    spec:
      # No scheduling gate: these pods need not know their addresses.
      containers:
      - name: coredns
        image: coredns/coredns:1.12.0
        args: [-conf, /etc/coredns/Corefile]
        volumeMounts: [{name: config, mountPath: /etc/coredns}]
      volumes:
      - name: config
        configMap: {name: ns}
