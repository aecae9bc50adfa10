apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: kafka
spec:
  serviceTemplate:
    spec:
      ports: [{name: external, port: 9094}]
  bootstrap: {} # one more address, for clients' bootstrap.servers
