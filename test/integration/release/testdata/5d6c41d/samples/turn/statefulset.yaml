apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: turn
  annotations:
    perpod.io/services: turn
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: turn}
  template:
    metadata:
      labels: {app: turn}
    spec:
      schedulingGates: [{name: perpod.io/address}]
      containers:
      # Replies leave from the relay address. What the relay sends to a peer first leaves from the node's.
      - name: coturn
        image: coturn/coturn:4.6
        command: [turnserver]
        args:
        - -n
        - --log-file=stdout
        - --realm=example.com
        - --use-auth-secret
        - --static-auth-secret=$(SECRET)
        - --external-ip=$(IP)
        - --min-port=$(MIN_PORT)
        - --max-port=$(MAX_PORT)
        env:
        - name: IP
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['turn.perpod.io/ip']"}}
        - name: MIN_PORT
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['turn.perpod.io/port.relay']"}}
        - name: MAX_PORT
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['turn.perpod.io/last-port.relay']"}}
        - name: SECRET
          valueFrom: {secretKeyRef: {name: turn, key: secret}}
