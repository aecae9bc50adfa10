# Two web servers, each with an IPv6 and an IPv4 address. Needs a dual-stack cluster and an AddressPool with both families.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- perpodservice.yaml
- statefulset.yaml
