apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  annotations:
    perpod.io/services: redis
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      schedulingGates: [{name: perpod.io/address}]
      automountServiceAccountToken: false
      containers:
      - name: redis
        image: redis:7
        command: [redis-server]
        args: [
          --cluster-enabled, "yes", --dir, /data, --requirepass, $(PASSWORD), --masterauth, $(PASSWORD),
          --cluster-announce-ip, $(IP), --cluster-announce-port, $(PORT), --cluster-announce-bus-port, $(BUS_PORT)]
        env:
        - name: IP
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['redis.perpod.io/ip']"}}
        - name: PORT
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['redis.perpod.io/port.client']"}}
        - name: BUS_PORT
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['redis.perpod.io/port.bus']"}}
        - name: PASSWORD
          valueFrom: {secretKeyRef: {name: redis, key: password}}
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 1Gi}}
