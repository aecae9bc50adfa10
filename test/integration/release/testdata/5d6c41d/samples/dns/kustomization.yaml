# Two name servers, each at an address of its own, on TCP and UDP port 53. Needs an AddressPool.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- perpodservice.yaml
- statefulset.yaml
- configmap.yaml
