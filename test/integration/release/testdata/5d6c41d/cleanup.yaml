apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/component: cleanup
    app.kubernetes.io/name: perpod
  name: perpod-cleanup
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: cleanup
      app.kubernetes.io/name: perpod
  template:
    metadata:
      labels:
        app.kubernetes.io/component: cleanup
        app.kubernetes.io/name: perpod
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - cleanup
        - --wait
        image: localhost/perpod:dev
        imagePullPolicy: IfNotPresent
        name: done
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add:
            - NET_ADMIN
            drop:
            - ALL
          readOnlyRootFilesystem: true
      hostNetwork: true
      initContainers:
      - args:
        - cleanup
        image: localhost/perpod:dev
        imagePullPolicy: IfNotPresent
        name: cleanup
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add:
            - NET_ADMIN
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      tolerations:
      - operator: Exists
