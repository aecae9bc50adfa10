apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  name: web
spec:
  advertisedHost: $(POD_NAME).example.com # what pods and the status are told
  serviceTemplate:
    metadata:
      annotations:
        # What external-dns is told. From 0.22 it reads only the first key, and before that only the second.
        external-dns.kubernetes.io/hostname: $(POD_NAME).example.com
        external-dns.alpha.kubernetes.io/hostname: $(POD_NAME).example.com
    spec:
      ports: [{name: http, port: 80, targetPort: 8080}]
  bootstrap:
    advertisedHost: $(NAME).example.com
    serviceTemplate:
      metadata:
        annotations:
          external-dns.kubernetes.io/hostname: $(NAME).example.com
          external-dns.alpha.kubernetes.io/hostname: $(NAME).example.com
