# kube-prometheus finds targets only in the namespaces that let it look.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: perpod-prometheus
  namespace: perpod-system
  labels: {app.kubernetes.io/name: perpod}
rules:
- apiGroups: [""]
  resources: [endpoints, pods, services]
  verbs: [get, list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: perpod-prometheus
  namespace: perpod-system
  labels: {app.kubernetes.io/name: perpod}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: perpod-prometheus
subjects:
- kind: ServiceAccount
  name: prometheus-k8s
  namespace: monitoring
