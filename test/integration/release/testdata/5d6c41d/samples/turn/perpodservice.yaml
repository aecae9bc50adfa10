apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: turn
spec:
  addresses: {mode: Shared}
  serviceTemplate:
    spec:
      externalTrafficPolicy: Local # a TURN server must see its clients' and peers' addresses
      ports:
      - {name: turn, port: 3478, protocol: UDP} # 3478 for turn-0, 3479 for turn-1
      - {name: relay, port: 50000, protocol: UDP}
  portRules:
  # 50000-50099 for turn-0, 50100-50199 for turn-1. Each pod listens on the very ports that it hands out.
  - {name: relay, count: 100, strideTargetPort: true}
