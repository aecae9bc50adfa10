# Two TURN servers, each with an address of its own and 100 relay ports. Needs an AddressPool.
# Change the secret in secret.yaml first.
#
# Clients of one server reach each other, and so does a peer that sends to a relay first. Relaying between the two
# servers does not work, and neither does a relay that sends first. Both need egress from the server's address,
# which perpod does not have: what a pod sends first leaves from its own or its node's address.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- secret.yaml
- perpodservice.yaml
- statefulset.yaml
