apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: web
spec:
  serviceTemplate:
    spec:
      ipFamilyPolicy: RequireDualStack # both addresses or neither; PreferDualStack takes what there is
      ipFamilies: [IPv6, IPv4] # the first is the one in host and endpoint
      ports: [{name: http, port: 80, targetPort: 8080}]
