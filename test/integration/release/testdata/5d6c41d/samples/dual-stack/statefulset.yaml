apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
  annotations:
    perpod.io/services: web
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulingGates: [{name: perpod.io/address}]
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: busybox:1
        command:
        - sh
        - -c
        - mkdir -p /www && echo "$ENDPOINT is $IPV6 and $IPV4" >/www/index.html && exec httpd -f -p 8080 -h /www
        env:
        - name: ENDPOINT
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['web.perpod.io/endpoint']"}}
        - name: IPV6
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['web.perpod.io/ipv6']"}}
        - name: IPV4
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['web.perpod.io/ipv4']"}}
