# Two TURN servers on one address, each with its own block of 100 relay ports. Needs an AddressPool.
# Change the secret in secret.yaml first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- secret.yaml
- perpodservice.yaml
- statefulset.yaml
