apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: ns
spec:
  serviceTemplate:
    spec:
      externalTrafficPolicy: Local # so that the servers see who asks
      ports:
      - {name: udp, port: 53, protocol: UDP, targetPort: 1053}
      - {name: tcp, port: 53, protocol: TCP, targetPort: 1053}
  retention:
    whenDeleted: Retain # glue records name these addresses
