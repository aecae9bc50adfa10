# Three Kafka brokers in KRaft mode, each at an address of its own. Needs an AddressPool and a default StorageClass.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- perpodservice.yaml
- statefulset.yaml
- headless.yaml
