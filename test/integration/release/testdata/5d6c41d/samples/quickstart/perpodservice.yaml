apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: hello
spec:
  serviceTemplate:
    spec:
      ipFamilyPolicy: PreferDualStack
      ports: [{name: http, port: 8080}]
