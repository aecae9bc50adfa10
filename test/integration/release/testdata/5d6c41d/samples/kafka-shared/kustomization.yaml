# The Kafka sample on one address: the bootstrap on port 9093, and the brokers on 9094, 9095 and 9096.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../kafka
patches:
- patch: |
    apiVersion: perpod.io/v1alpha1
    kind: PerPodService
    metadata: {name: kafka}
    spec:
      addresses: {mode: Shared}
