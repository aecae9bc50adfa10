apiVersion: v1
kind: Secret
metadata:
  name: redis
stringData:
  password: change-me
