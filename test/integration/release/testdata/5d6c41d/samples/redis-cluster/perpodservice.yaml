apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: redis
spec:
  serviceTemplate:
    spec:
      ports:
      - {name: client, port: 6379}
      - {name: bus, port: 16379} # members reach each other at the address that they announce
