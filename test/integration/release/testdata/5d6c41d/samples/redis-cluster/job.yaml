# Joins the members into a cluster, once. It tries again until all three answer.
apiVersion: batch/v1
kind: Job
metadata:
  name: redis-create
spec:
  backoffLimit: 20
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      containers:
      - name: create
        image: redis:7
        command: [redis-cli, --cluster, create, $(MEMBER_0), $(MEMBER_1), $(MEMBER_2), --cluster-yes]
        env:
        - name: MEMBER_0
          valueFrom: {configMapKeyRef: {name: redis-addresses, key: redis-0}}
        - name: MEMBER_1
          valueFrom: {configMapKeyRef: {name: redis-addresses, key: redis-1}}
        - name: MEMBER_2
          valueFrom: {configMapKeyRef: {name: redis-addresses, key: redis-2}}
        - name: REDISCLI_AUTH
          valueFrom: {secretKeyRef: {name: redis, key: password}}
