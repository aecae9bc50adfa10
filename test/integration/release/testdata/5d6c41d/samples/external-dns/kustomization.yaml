# The dual-stack sample under names that external-dns publishes: web-0.example.com, web-1.example.com and, for any of them, web.example.com.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../dual-stack
patches:
- path: hostnames.yaml
