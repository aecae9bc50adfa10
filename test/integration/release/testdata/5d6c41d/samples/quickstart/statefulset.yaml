apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hello
  annotations:
    perpod.io/services: hello # the PerPodService
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      schedulingGates: [{name: perpod.io/address}] # hold each pod until it has its address
      terminationGracePeriodSeconds: 1
      containers:
      - name: hello
        image: busybox:1
        command:
        - sh
        - -c
        - mkdir -p /www && echo "I am $HOSTNAME, at $ENDPOINT" >/www/index.html && exec httpd -f -p 8080 -h /www
        env:
        - name: ENDPOINT
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['hello.perpod.io/endpoint']"}}
