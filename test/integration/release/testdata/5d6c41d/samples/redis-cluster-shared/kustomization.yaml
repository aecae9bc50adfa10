# The Redis Cluster sample on one address, with its members on ports 6379, 6380 and 6381.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../redis-cluster
patches:
- patch: |
    apiVersion: perpod.io/v1alpha1
    kind: PerPodService
    metadata: {name: redis}
    spec:
      addresses: {mode: Shared}
