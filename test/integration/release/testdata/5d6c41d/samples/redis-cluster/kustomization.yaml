# A three-member Redis Cluster, each member at an address of its own. Needs an AddressPool and a default StorageClass.
# Change the password in secret.yaml first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- secret.yaml
- perpodservice.yaml
- statefulset.yaml
- job.yaml
