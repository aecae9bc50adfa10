apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: web
spec:
  advertisedHost: $(POD_NAME).example.com # what pods and the status are told
  serviceTemplate:
    metadata:
      annotations:
        external-dns.alpha.kubernetes.io/hostname: $(POD_NAME).example.com # what external-dns is told
    spec:
      ports: [{name: http, port: 80, targetPort: 8080}]
  bootstrap:
    advertisedHost: $(NAME).example.com
    serviceTemplate:
      metadata:
        annotations:
          external-dns.alpha.kubernetes.io/hostname: $(NAME).example.com
