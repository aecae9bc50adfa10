apiVersion: v1
kind: Secret
metadata:
  name: turn
stringData:
  secret: change-me
