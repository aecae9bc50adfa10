# What 5d6c41d stored for test/upgrade/scenario.yaml. Written by test/upgrade/capture. DO NOT EDIT.
apiVersion: v1
kind: Node
metadata:
  annotations:
    node.alpha.kubernetes.io/ttl: "0"
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  creationTimestamp: "2026-12-25T16:13:36Z"
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: n1
    kubernetes.io/os: linux
  name: n1
  uid: cf2b9d02-ebf4-48b4-8097-564a8a522de6
spec: {}
status:
  addresses:
  - address: 192.0.2.11
    type: InternalIP
  - address: 2001:db8::11
    type: InternalIP
  - address: n1
    type: Hostname
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    node.alpha.kubernetes.io/ttl: "0"
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  creationTimestamp: "2026-12-25T16:13:36Z"
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: n2
    kubernetes.io/os: linux
  name: n2
  uid: 183f85aa-b04b-4883-be65-568465bac025
spec: {}
status:
  addresses:
  - address: 192.0.2.12
    type: InternalIP
  - address: 2001:db8::12
    type: InternalIP
  - address: n2
    type: Hostname
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    node.alpha.kubernetes.io/ttl: "0"
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  creationTimestamp: "2026-12-25T16:13:36Z"
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: n3
    kubernetes.io/os: linux
  name: n3
  uid: ca1ca1fc-3aca-43c3-821e-28cd7ea30600
spec: {}
status:
  addresses:
  - address: 192.0.2.13
    type: InternalIP
  - address: 2001:db8::13
    type: InternalIP
  - address: n3
    type: Hostname
---
apiVersion: perpod.io/v1alpha1
kind: AddressPool
metadata:
  creationTimestamp: "2026-12-25T16:13:51Z"
  generation: 1
  name: in-use
  uid: 903802c7-7923-4939-841e-3344f4a50e16
spec:
  addresses:
  - 192.0.2.3
  autoAssign: false
  sharing: Keyed
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:51Z"
    message: addresses can be drawn from the pool
    observedGeneration: 1
    reason: Accepted
    status: "True"
    type: Ready
  ipv4:
    assigned: 1
    available: 0
    retained: 0
  observedGeneration: 1
---
apiVersion: perpod.io/v1alpha1
kind: AddressPool
metadata:
  creationTimestamp: "2026-12-25T16:13:51Z"
  generation: 1
  name: lan
  uid: 8b511752-654d-4a9c-bbb2-c10cfc6950aa
spec:
  addresses:
  - 192.0.2.100-192.0.2.115
  - 2001:db8::100/124
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  autoAssign: true
  exclude:
  - 192.0.2.101
  maxAddressesPerNamespace: 100
  priority: 10
  sharing: Keyed
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:51Z"
    message: addresses can be drawn from the pool
    observedGeneration: 1
    reason: Accepted
    status: "True"
    type: Ready
  ipv4:
    assigned: 8
    available: 5
    retained: 2
  ipv6:
    assigned: 5
    available: 11
    retained: 0
  observedGeneration: 1
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:51Z"
  generation: 2
  name: 192.0.2.100
  uid: 1bae2f98-7455-4623-9288-a599195f69a7
spec:
  address: 192.0.2.100
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: "2"
    namespace: released
    perPodService: dedicated
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: dedicated-2
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 2
  name: 192.0.2.102
  uid: 453933f5-cb4a-47ce-8dbf-aa78475547e9
spec:
  address: 192.0.2.102
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Local
    namespace: released
    ports:
    - port: 53
      protocol: TCP
    service: keyed-tcp
  - externalTrafficPolicy: Local
    namespace: released
    ports:
    - port: 53
      protocol: UDP
    service: keyed-udp
  pool: lan
  sharingKey: pair
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 4
  name: 192.0.2.103
  uid: 76938d17-21a0-436d-9b55-9529d9aec53c
spec:
  address: 192.0.2.103
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Local
    member: "2"
    namespace: released
    perPodService: shared
    ports:
    - port: 9092
      protocol: TCP
    - port: 9092
      protocol: UDP
    - port: 20004
      protocol: UDP
    - port: 20005
      protocol: UDP
    requestedPool: lan
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: shared-2
    shared: true
  - externalTrafficPolicy: Local
    member: bootstrap
    namespace: released
    perPodService: shared
    ports:
    - port: 9089
      protocol: TCP
    - port: 9089
      protocol: UDP
    requestedPool: lan
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: shared-bootstrap
    shared: true
  - externalTrafficPolicy: Local
    member: "1"
    namespace: released
    perPodService: shared
    ports:
    - port: 9091
      protocol: TCP
    - port: 9091
      protocol: UDP
    - port: 20002
      protocol: UDP
    - port: 20003
      protocol: UDP
    requestedPool: lan
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: shared-1
    shared: true
  - externalTrafficPolicy: Local
    member: "0"
    namespace: released
    perPodService: shared
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    - port: 20000
      protocol: UDP
    - port: 20001
      protocol: UDP
    requestedPool: lan
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: shared-0
    shared: true
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 1
  name: 192.0.2.104
  uid: 09544765-ebcd-4dd6-a45f-de59219a0d4b
spec:
  address: 192.0.2.104
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: "0"
    namespace: released
    perPodService: scaled
    ports:
    - port: 9090
      protocol: TCP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: scaled-0
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 2
  name: 192.0.2.105
  uid: 01e00347-d7b5-4cdb-9041-4f9e5e4b13a1
spec:
  address: 192.0.2.105
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - member: "1"
    namespace: released
    perPodService: scaled
    ports:
    - port: 9090
      protocol: TCP
    retainedIn: 01e00347-d7b5-4cdb-9041-4f9e5e4b13a1
    retention:
      whenDeleted: Release
      whenScaled: Retain
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 1
  name: 192.0.2.106
  uid: 59d44074-dd1b-44ab-b12b-cbe965ba3f6c
spec:
  address: 192.0.2.106
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: bootstrap
    namespace: released
    perPodService: dedicated
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: dedicated-bootstrap
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 1
  name: 192.0.2.107
  uid: d13d35d7-7be5-48b0-b248-05d12cfd2a99
spec:
  address: 192.0.2.107
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: "0"
    namespace: released
    perPodService: dedicated
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: dedicated-0
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 2
  name: 192.0.2.108
  uid: 48e46494-a592-49e3-88f5-435219005348
spec:
  address: 192.0.2.108
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - member: "0"
    namespace: released
    perPodService: deleted
    ports:
    - port: 9090
      protocol: TCP
    retainedIn: 48e46494-a592-49e3-88f5-435219005348
    retention:
      whenDeleted: Retain
      whenScaled: Retain
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 1
  name: 192.0.2.114
  uid: f75d547a-4f1a-4b18-b37f-bffbd44dbe12
spec:
  address: 192.0.2.114
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    namespace: released
    ports:
    - port: 80
      protocol: TCP
    service: hand-written
    sessionAffinity: ClientIP
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 1
  name: 192.0.2.115
  uid: 8410b7a8-c1c6-4192-b3f5-55cb1f282f74
spec:
  address: 192.0.2.115
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: "1"
    namespace: released
    perPodService: dedicated
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: dedicated-1
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 1
  name: 192.0.2.3
  uid: 8d0aa03f-f3e7-413f-9f3a-fb9a29fd5fa8
spec:
  address: 192.0.2.3
  holders:
  - externalTrafficPolicy: Cluster
    namespace: released
    ports:
    - port: 9090
      protocol: TCP
    requestedPool: in-use
    service: in-use
  pool: in-use
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:51Z"
  generation: 2
  name: 2001-0db8-0000-0000-0000-0000-0000-0100
  uid: 2e8e19af-fbfb-4c2f-bbc0-e735af0b6037
spec:
  address: 2001:db8::100
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: "2"
    namespace: released
    perPodService: dedicated
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: dedicated-2
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 4
  name: 2001-0db8-0000-0000-0000-0000-0000-0101
  uid: 0134653a-c0e8-465c-9d00-1eaed491eeba
spec:
  address: 2001:db8::101
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Local
    member: "2"
    namespace: released
    perPodService: shared
    ports:
    - port: 9092
      protocol: TCP
    - port: 9092
      protocol: UDP
    - port: 20004
      protocol: UDP
    - port: 20005
      protocol: UDP
    requestedPool: lan
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: shared-2
    shared: true
  - externalTrafficPolicy: Local
    member: bootstrap
    namespace: released
    perPodService: shared
    ports:
    - port: 9089
      protocol: TCP
    - port: 9089
      protocol: UDP
    requestedPool: lan
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: shared-bootstrap
    shared: true
  - externalTrafficPolicy: Local
    member: "1"
    namespace: released
    perPodService: shared
    ports:
    - port: 9091
      protocol: TCP
    - port: 9091
      protocol: UDP
    - port: 20002
      protocol: UDP
    - port: 20003
      protocol: UDP
    requestedPool: lan
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: shared-1
    shared: true
  - externalTrafficPolicy: Local
    member: "0"
    namespace: released
    perPodService: shared
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    - port: 20000
      protocol: UDP
    - port: 20001
      protocol: UDP
    requestedPool: lan
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: shared-0
    shared: true
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 1
  name: 2001-0db8-0000-0000-0000-0000-0000-0102
  uid: cecb5be7-c18c-4cdf-8d59-e643d87a85cd
spec:
  address: 2001:db8::102
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: bootstrap
    namespace: released
    perPodService: dedicated
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: dedicated-bootstrap
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 1
  name: 2001-0db8-0000-0000-0000-0000-0000-0103
  uid: ff51a7d9-af8e-473a-8446-2b621f56080a
spec:
  address: 2001:db8::103
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: "0"
    namespace: released
    perPodService: dedicated
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: dedicated-0
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: AddressAllocation
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  generation: 1
  name: 2001-0db8-0000-0000-0000-0000-0000-010f
  uid: 4e6bf4fd-ed56-4429-9860-48b90b620778
spec:
  address: 2001:db8::10f
  announce:
    interfaces:
    - eth0
    nodeSelector:
      matchLabels:
        kubernetes.io/os: linux
  holders:
  - externalTrafficPolicy: Cluster
    member: "1"
    namespace: released
    perPodService: dedicated
    ports:
    - port: 9090
      protocol: TCP
    - port: 9090
      protocol: UDP
    retention:
      whenDeleted: Release
      whenScaled: Retain
    service: dedicated-1
  pool: lan
---
apiVersion: perpod.io/v1alpha1
kind: NodeAnnouncement
metadata:
  creationTimestamp: "2026-12-25T16:13:49Z"
  generation: 7
  name: n1
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: n1
    uid: cf2b9d02-ebf4-48b4-8097-564a8a522de6
  uid: f8bb8913-47f9-4f9d-a8ad-fd124f65450a
status:
  announced: 4
  interfaces:
  - addresses:
    - 192.0.2.102
    - 192.0.2.104
    - 192.0.2.107
    - 2001:db8::103
    mac: "02:00:00:00:00:11"
    name: eth0
  reportedAt: "2026-12-25T16:13:58.658121Z"
  state: Active
  troubles:
  - addresses:
    - 192.0.2.3
    message: the host with MAC 02:00:00:00:00:02 already answers for it; it will be
      announced once that host has given it up, or exclude it from the pool
    reason: AddressInUse
---
apiVersion: perpod.io/v1alpha1
kind: NodeAnnouncement
metadata:
  creationTimestamp: "2026-12-25T16:13:49Z"
  generation: 7
  name: n2
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: n2
    uid: 183f85aa-b04b-4883-be65-568465bac025
  uid: 28419908-a9eb-48c0-8257-bbaee72fcf6c
status:
  announced: 5
  interfaces:
  - addresses:
    - 192.0.2.114
    - 192.0.2.115
    - 2001:db8::101
    - 2001:db8::102
    - 2001:db8::10f
    mac: "02:00:00:00:00:12"
    name: eth0
  reportedAt: "2026-12-25T16:14:00.305598Z"
  state: Active
---
apiVersion: perpod.io/v1alpha1
kind: NodeAnnouncement
metadata:
  creationTimestamp: "2026-12-25T16:13:49Z"
  generation: 7
  name: n3
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: n3
    uid: ca1ca1fc-3aca-43c3-821e-28cd7ea30600
  uid: cce77b1a-0f87-4e33-99a9-2d4806829464
status:
  announced: 4
  interfaces:
  - addresses:
    - 192.0.2.100
    - 192.0.2.103
    - 192.0.2.106
    - 2001:db8::100
    mac: "02:00:00:00:00:13"
    name: eth0
  reportedAt: "2026-12-25T16:14:03.821486Z"
  state: Active
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    lab.example/nodes: n1,n2,n3
    perpod.io/services: dedicated
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 1
  name: dedicated
  namespace: released
  uid: 508960a8-4d21-4884-8820-4ce8e0873da5
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 3
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: dedicated
  serviceName: ""
  template:
    metadata:
      labels:
        app: dedicated
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --stop-delay=0s
        - --report=HOST
        - "9090"
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: spec.nodeName
        - name: HOST
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.annotations['dedicated.perpod.io/host']
        image: localhost/echo:lab
        imagePullPolicy: IfNotPresent
        name: echo
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: lab
      schedulingGates:
      - name: perpod.io/address
      securityContext: {}
      terminationGracePeriodSeconds: 5
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
status:
  availableReplicas: 3
  currentReplicas: 3
  observedGeneration: 1
  readyReplicas: 3
  replicas: 3
  updatedReplicas: 3
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    lab.example/nodes: n3
    perpod.io/services: deleted
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 1
  name: deleted
  namespace: released
  uid: e1732807-92cd-4db1-b7dd-0cd32a76829d
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: deleted
  serviceName: ""
  template:
    metadata:
      labels:
        app: deleted
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --stop-delay=0s
        - "9090"
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: spec.nodeName
        image: localhost/echo:lab
        imagePullPolicy: IfNotPresent
        name: echo
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: lab
      schedulingGates:
      - name: perpod.io/address
      securityContext: {}
      terminationGracePeriodSeconds: 5
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
status:
  availableReplicas: 1
  currentReplicas: 1
  observedGeneration: 1
  readyReplicas: 1
  replicas: 1
  updatedReplicas: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    lab.example/nodes: n1,n2
    perpod.io/services: scaled
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 2
  name: scaled
  namespace: released
  uid: a70a6d1d-4fb2-4c75-9201-741cdcd3bafa
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: scaled
  serviceName: ""
  template:
    metadata:
      labels:
        app: scaled
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --stop-delay=0s
        - "9090"
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: spec.nodeName
        image: localhost/echo:lab
        imagePullPolicy: IfNotPresent
        name: echo
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: lab
      schedulingGates:
      - name: perpod.io/address
      securityContext: {}
      terminationGracePeriodSeconds: 5
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
status:
  availableReplicas: 1
  currentReplicas: 1
  observedGeneration: 2
  readyReplicas: 1
  replicas: 1
  updatedReplicas: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    lab.example/nodes: n1,n2,n3
    perpod.io/services: shared
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 1
  name: shared
  namespace: released
  uid: 600d80ea-a8a1-4767-9a90-1d11c2798ae6
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 3
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: shared
  serviceName: ""
  template:
    metadata:
      labels:
        app: shared
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --stop-delay=0s
        - "9090"
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: spec.nodeName
        image: localhost/echo:lab
        imagePullPolicy: IfNotPresent
        name: echo
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: lab
      schedulingGates:
      - name: perpod.io/address
      securityContext: {}
      terminationGracePeriodSeconds: 5
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
status:
  availableReplicas: 3
  currentReplicas: 3
  observedGeneration: 1
  readyReplicas: 3
  replicas: 3
  updatedReplicas: 3
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    lab.example/nodes: n1
    perpod.io/services: waiting
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 1
  name: waiting
  namespace: released
  uid: e1fd86ba-11be-4ac0-8c9a-9474e3473de9
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: waiting
  serviceName: ""
  template:
    metadata:
      labels:
        app: waiting
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --stop-delay=0s
        - "9090"
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: spec.nodeName
        image: localhost/echo:lab
        imagePullPolicy: IfNotPresent
        name: echo
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: lab
      schedulingGates:
      - name: perpod.io/address
      securityContext: {}
      terminationGracePeriodSeconds: 5
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
status:
  availableReplicas: 0
  currentReplicas: 1
  observedGeneration: 1
  replicas: 1
  updatedReplicas: 1
---
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  creationTimestamp: "2026-12-25T16:13:51Z"
  generation: 2
  name: dedicated
  namespace: released
  uid: 3ed91259-34b1-4e04-b446-8e7d5dfa8b21
spec:
  advertisedHost: $(POD_NAME).example.com
  bootstrap: {}
  overrides:
  - addresses:
      ips:
      - 192.0.2.115
      - 2001:db8::10f
    ordinal: 1
    serviceTemplate:
      metadata:
        annotations:
          example.com/tier: silver
  serviceTemplate:
    metadata:
      annotations:
        example.com/tier: gold
      labels:
        example.com/team: storage
    spec:
      ipFamilyPolicy: RequireDualStack
      loadBalancerSourceRanges:
      - 192.0.2.0/24
      - 2001:db8::/64
      ports:
      - name: tcp
        port: 9090
      - name: udp
        port: 9090
        protocol: UDP
status:
  assigned: 3
  bootstrap:
    announcedBy: n3
    endpoint: 192.0.2.106:9090
    host: 192.0.2.106
    ips:
    - 192.0.2.106
    - 2001:db8::102
    service: dedicated-bootstrap
  conditions:
  - lastTransitionTime: "2026-12-25T16:14:00Z"
    message: every member has its address
    observedGeneration: 2
    reason: Assigned
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T16:14:00Z"
    message: 'restart dedicated-0, dedicated-1, dedicated-2; for one, pod dedicated-0
      started with dedicated.perpod.io/host "192.0.2.107", which is now "dedicated-0.example.com":
      restart it'
    observedGeneration: 2
    reason: PodStale
    status: "False"
    type: PodsCurrent
  - lastTransitionTime: "2026-12-25T16:13:58Z"
    message: every address with an endpoint is announced
    observedGeneration: 2
    reason: Announced
    status: "True"
    type: Announced
  members:
  - announcedBy: n1
    endpoint: dedicated-0.example.com:9090
    host: dedicated-0.example.com
    ips:
    - 192.0.2.107
    - 2001:db8::103
    message: 'pod dedicated-0 started with dedicated.perpod.io/host "192.0.2.107",
      which is now "dedicated-0.example.com": restart it'
    ordinal: 0
    pod: dedicated-0
    reason: PodStale
    service: dedicated-0
  - announcedBy: n2
    endpoint: dedicated-1.example.com:9090
    host: dedicated-1.example.com
    ips:
    - 192.0.2.115
    - 2001:db8::10f
    message: 'pod dedicated-1 started with dedicated.perpod.io/host "192.0.2.115",
      which is now "dedicated-1.example.com": restart it'
    ordinal: 1
    pod: dedicated-1
    reason: PodStale
    service: dedicated-1
  - announcedBy: n3
    endpoint: dedicated-2.example.com:9090
    host: dedicated-2.example.com
    ips:
    - 192.0.2.100
    - 2001:db8::100
    message: 'pod dedicated-2 started with dedicated.perpod.io/host "192.0.2.100",
      which is now "dedicated-2.example.com": restart it'
    ordinal: 2
    pod: dedicated-2
    reason: PodStale
    service: dedicated-2
  observedGeneration: 2
  replicas: 3
  statefulSet: dedicated
---
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 1
  name: scaled
  namespace: released
  uid: 289bd079-f09d-421e-95a2-f666535c8f13
spec:
  serviceTemplate:
    spec:
      ports:
      - name: tcp
        port: 9090
status:
  assigned: 1
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: every member has its address
    observedGeneration: 1
    reason: Assigned
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: no pod runs with an outdated address
    observedGeneration: 1
    reason: Current
    status: "True"
    type: PodsCurrent
  - lastTransitionTime: "2026-12-25T16:13:57Z"
    message: every address with an endpoint is announced
    observedGeneration: 1
    reason: Announced
    status: "True"
    type: Announced
  members:
  - announcedBy: n1
    endpoint: 192.0.2.104:9090
    host: 192.0.2.104
    ips:
    - 192.0.2.104
    ordinal: 0
    pod: scaled-0
    service: scaled-0
  observedGeneration: 1
  replicas: 1
  statefulSet: scaled
---
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  creationTimestamp: "2026-12-25T16:13:51Z"
  generation: 1
  name: shared
  namespace: released
  uid: 959a3a70-f885-4c4a-86fa-0c2abe566a09
spec:
  addresses:
    mode: Shared
    pool: lan
  bootstrap:
    serviceTemplate:
      spec:
        ports:
        - name: tcp
          port: 9089
        - name: udp
          port: 9089
  portRules:
  - count: 2
    name: media
    strideTargetPort: true
  serviceTemplate:
    spec:
      externalTrafficPolicy: Local
      ipFamilyPolicy: RequireDualStack
      ports:
      - name: tcp
        port: 9090
      - name: udp
        port: 9090
        protocol: UDP
      - name: media
        port: 20000
        protocol: UDP
status:
  assigned: 3
  bootstrap:
    announcedBy: n3
    endpoint: 192.0.2.103:9089
    host: 192.0.2.103
    ips:
    - 192.0.2.103
    - 2001:db8::101
    service: shared-bootstrap
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: every member has its address
    observedGeneration: 1
    reason: Assigned
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: no pod runs with an outdated address
    observedGeneration: 1
    reason: Current
    status: "True"
    type: PodsCurrent
  - lastTransitionTime: "2026-12-25T16:13:58Z"
    message: every address with an endpoint is announced
    observedGeneration: 1
    reason: Announced
    status: "True"
    type: Announced
  members:
  - announcedBy: n3
    endpoint: 192.0.2.103:9090
    host: 192.0.2.103
    ips:
    - 192.0.2.103
    - 2001:db8::101
    ordinal: 0
    pod: shared-0
    service: shared-0
  - announcedBy: n3
    endpoint: 192.0.2.103:9091
    host: 192.0.2.103
    ips:
    - 192.0.2.103
    - 2001:db8::101
    ordinal: 1
    pod: shared-1
    service: shared-1
  - announcedBy: n3
    endpoint: 192.0.2.103:9092
    host: 192.0.2.103
    ips:
    - 192.0.2.103
    - 2001:db8::101
    ordinal: 2
    pod: shared-2
    service: shared-2
  observedGeneration: 1
  replicas: 3
  statefulSet: shared
---
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata:
  creationTimestamp: "2026-12-25T16:13:52Z"
  generation: 1
  name: waiting
  namespace: released
  uid: 7722ede8-9545-41e4-ba91-95332c1241f6
spec:
  addresses:
    pool: missing
  serviceTemplate:
    spec:
      ports:
      - name: main
        port: 9090
status:
  assigned: 0
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: 'ordinal 0: AddressPool "missing" does not exist or is not ready'
    observedGeneration: 1
    reason: NoPool
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: no pod runs with an outdated address
    observedGeneration: 1
    reason: Current
    status: "True"
    type: PodsCurrent
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: there is nothing to announce until a pod runs
    observedGeneration: 1
    reason: NoEndpoint
    status: "True"
    type: Announced
  members:
  - message: AddressPool "missing" does not exist or is not ready
    ordinal: 0
    pod: waiting-0
    reason: NoPool
    service: waiting-0
  observedGeneration: 1
  replicas: 1
  statefulSet: waiting
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    example.com/foreign: kept
    example.com/tier: gold
    perpod.io/advertised-host: dedicated-0.example.com
    perpod.io/mode: Dedicated
    perpod.io/stamped: '{"name":"dedicated-0","member":0,"labels":["example.com/team"],"annotations":["example.com/tier"],"spec":["loadBalancerClass","allocateLoadBalancerNodePorts","loadBalancerSourceRanges","ipFamilyPolicy"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:52Z"
  labels:
    example.com/team: storage
    perpod.io/member: "0"
    perpod.io/per-pod-service: dedicated
  name: dedicated-0
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: dedicated
    uid: 3ed91259-34b1-4e04-b446-8e7d5dfa8b21
  uid: b9136cfc-33e6-4d89-b4b8-d7be7f0b4cd3
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.137.17
  clusterIPs:
  - 10.96.137.17
  - fd00:96::c72f
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  loadBalancerClass: perpod.io/l2
  loadBalancerSourceRanges:
  - 192.0.2.0/24
  - 2001:db8::/64
  ports:
  - name: tcp
    port: 9090
    protocol: TCP
    targetPort: 9090
  - name: udp
    port: 9090
    protocol: UDP
    targetPort: 9090
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: dedicated-0
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: has 192.0.2.107 and 2001:db8::103
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.107
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
    - ip: 2001:db8::103
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    example.com/tier: silver
    perpod.io/advertised-host: dedicated-1.example.com
    perpod.io/ips: 192.0.2.115,2001:db8::10f
    perpod.io/mode: Dedicated
    perpod.io/stamped: '{"name":"dedicated-1","member":1,"labels":["example.com/team"],"annotations":["example.com/tier","perpod.io/ips"],"spec":["loadBalancerClass","allocateLoadBalancerNodePorts","loadBalancerSourceRanges","ipFamilyPolicy"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:52Z"
  labels:
    example.com/team: storage
    perpod.io/member: "1"
    perpod.io/per-pod-service: dedicated
  name: dedicated-1
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: dedicated
    uid: 3ed91259-34b1-4e04-b446-8e7d5dfa8b21
  uid: 80f64575-8096-4e8a-9d46-ddca1c5f0432
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.232.93
  clusterIPs:
  - 10.96.232.93
  - fd00:96::3bb5
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  loadBalancerClass: perpod.io/l2
  loadBalancerSourceRanges:
  - 192.0.2.0/24
  - 2001:db8::/64
  ports:
  - name: tcp
    port: 9090
    protocol: TCP
    targetPort: 9090
  - name: udp
    port: 9090
    protocol: UDP
    targetPort: 9090
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: dedicated-1
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: has 192.0.2.115 and 2001:db8::10f
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.115
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
    - ip: 2001:db8::10f
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    example.com/foreign: kept
    example.com/tier: gold
    perpod.io/adopt: dedicated
    perpod.io/advertised-host: dedicated-2.example.com
    perpod.io/mode: Dedicated
    perpod.io/stamped: '{"name":"dedicated-2","member":2,"adopted":true,"labels":["example.com/team"],"annotations":["example.com/tier"],"spec":["loadBalancerClass","allocateLoadBalancerNodePorts","loadBalancerSourceRanges","ipFamilyPolicy"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:51Z"
  labels:
    example.com/team: storage
    perpod.io/member: "2"
    perpod.io/per-pod-service: dedicated
  name: dedicated-2
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: dedicated
    uid: 3ed91259-34b1-4e04-b446-8e7d5dfa8b21
  uid: e7e051d9-38e5-45f7-9e6e-b041bc7b385d
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.31.97
  clusterIPs:
  - 10.96.31.97
  - fd00:96::f879
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  loadBalancerClass: perpod.io/l2
  loadBalancerSourceRanges:
  - 192.0.2.0/24
  - 2001:db8::/64
  ports:
  - name: tcp
    port: 9090
    protocol: TCP
    targetPort: 9090
  - name: udp
    port: 9090
    protocol: UDP
    targetPort: 9090
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: dedicated-2
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:51Z"
    message: has 192.0.2.100 and 2001:db8::100
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.100
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
    - ip: 2001:db8::100
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/mode: Dedicated
    perpod.io/stamped: '{"name":"dedicated-bootstrap","member":-1,"spec":["loadBalancerClass","allocateLoadBalancerNodePorts","loadBalancerSourceRanges","ipFamilyPolicy"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:52Z"
  labels:
    perpod.io/member: bootstrap
    perpod.io/per-pod-service: dedicated
  name: dedicated-bootstrap
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: dedicated
    uid: 3ed91259-34b1-4e04-b446-8e7d5dfa8b21
  uid: 486e06a1-f911-4d2d-8f15-44508e9761af
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.20.57
  clusterIPs:
  - 10.96.20.57
  - fd00:96::5899
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  loadBalancerClass: perpod.io/l2
  loadBalancerSourceRanges:
  - 192.0.2.0/24
  - 2001:db8::/64
  ports:
  - name: tcp
    port: 9090
    protocol: TCP
    targetPort: 9090
  - name: udp
    port: 9090
    protocol: UDP
    targetPort: 9090
  selector:
    app: dedicated
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: has 192.0.2.106 and 2001:db8::102
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.106
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
    - ip: 2001:db8::102
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    metallb.io/loadBalancerIPs: 192.0.2.114
    perpod.io/managed: "true"
  creationTimestamp: "2026-12-25T16:13:52Z"
  name: hand-written
  namespace: released
  uid: abb6a598-1703-4cbd-b344-0b0da7a379f9
spec:
  allocateLoadBalancerNodePorts: true
  clusterIP: 10.96.15.6
  clusterIPs:
  - 10.96.15.6
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: tcp
    nodePort: 32117
    port: 80
    protocol: TCP
    targetPort: 9090
  selector:
    app: dedicated
  sessionAffinity: ClientIP
  sessionAffinityConfig:
    clientIP:
      timeoutSeconds: 10800
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:52Z"
    message: has 192.0.2.114
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  - lastTransitionTime: "2026-12-25T16:13:58Z"
    message: node n2 answers for it
    reason: Announced
    status: "True"
    type: perpod.io/Announced
  loadBalancer:
    ingress:
    - ip: 192.0.2.114
      ipMode: VIP
      ports:
      - port: 80
        protocol: TCP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/pool: in-use
  creationTimestamp: "2026-12-25T16:13:52Z"
  name: in-use
  namespace: released
  uid: 1effadf3-a63f-4758-a9e3-f846e5bec64f
spec:
  allocateLoadBalancerNodePorts: true
  clusterIP: 10.96.165.239
  clusterIPs:
  - 10.96.165.239
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: main
    nodePort: 30850
    port: 9090
    protocol: TCP
    targetPort: 9090
  selector:
    app: dedicated
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:52Z"
    message: has 192.0.2.3
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  - lastTransitionTime: "2026-12-25T16:13:57Z"
    message: '192.0.2.3: the host with MAC 02:00:00:00:00:02 already answers for it;
      it will be announced once that host has given it up, or exclude it from the
      pool'
    reason: AddressInUse
    status: "False"
    type: perpod.io/Announced
  loadBalancer:
    ingress:
    - ip: 192.0.2.3
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/sharing-key: pair
  creationTimestamp: "2026-12-25T16:13:52Z"
  name: keyed-tcp
  namespace: released
  uid: 32ce8547-7ea3-43be-9652-f1158b72705b
spec:
  allocateLoadBalancerNodePorts: true
  clusterIP: 10.96.170.115
  clusterIPs:
  - 10.96.170.115
  externalTrafficPolicy: Local
  healthCheckNodePort: 31844
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: tcp
    nodePort: 30549
    port: 53
    protocol: TCP
    targetPort: 9090
  selector:
    statefulset.kubernetes.io/pod-name: shared-0
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:52Z"
    message: has 192.0.2.102
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  - lastTransitionTime: "2026-12-25T16:13:58Z"
    message: node n1 answers for it
    reason: Announced
    status: "True"
    type: perpod.io/Announced
  loadBalancer:
    ingress:
    - ip: 192.0.2.102
      ipMode: VIP
      ports:
      - port: 53
        protocol: TCP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/sharing-key: pair
  creationTimestamp: "2026-12-25T16:13:52Z"
  name: keyed-udp
  namespace: released
  uid: ef0d3d5e-c012-4e52-a194-fd79ebb00af2
spec:
  allocateLoadBalancerNodePorts: true
  clusterIP: 10.96.8.210
  clusterIPs:
  - 10.96.8.210
  externalTrafficPolicy: Local
  healthCheckNodePort: 30594
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: udp
    nodePort: 32205
    port: 53
    protocol: UDP
    targetPort: 9090
  selector:
    statefulset.kubernetes.io/pod-name: shared-1
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:52Z"
    message: has 192.0.2.102
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  - lastTransitionTime: "2026-12-25T16:13:58Z"
    message: node n1 answers for it
    reason: Announced
    status: "True"
    type: perpod.io/Announced
  loadBalancer:
    ingress:
    - ip: 192.0.2.102
      ipMode: VIP
      ports:
      - port: 53
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/mode: Dedicated
    perpod.io/stamped: '{"name":"scaled-0","member":0,"spec":["loadBalancerClass","allocateLoadBalancerNodePorts"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:52Z"
  labels:
    perpod.io/member: "0"
    perpod.io/per-pod-service: scaled
  name: scaled-0
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: scaled
    uid: 289bd079-f09d-421e-95a2-f666535c8f13
  uid: 3afd6981-f926-47b1-a1a5-1cba2d4b4135
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.33.12
  clusterIPs:
  - 10.96.33.12
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: tcp
    port: 9090
    protocol: TCP
    targetPort: 9090
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: scaled-0
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: has 192.0.2.104
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.104
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/mode: Shared
    perpod.io/pool: lan
    perpod.io/port-blocks: media=2
    perpod.io/stamped: '{"name":"shared-0","member":0,"annotations":["perpod.io/pool"],"spec":["loadBalancerClass","allocateLoadBalancerNodePorts","externalTrafficPolicy","ipFamilyPolicy"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:52Z"
  labels:
    perpod.io/member: "0"
    perpod.io/per-pod-service: shared
  name: shared-0
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: shared
    uid: 959a3a70-f885-4c4a-86fa-0c2abe566a09
  uid: d819e985-d4c4-4953-80df-a776baae4711
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.231.128
  clusterIPs:
  - 10.96.231.128
  - fd00:96::b2d
  externalTrafficPolicy: Local
  healthCheckNodePort: 30905
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: tcp
    port: 9090
    protocol: TCP
    targetPort: 9090
  - name: udp
    port: 9090
    protocol: UDP
    targetPort: 9090
  - name: media-0
    port: 20000
    protocol: UDP
    targetPort: 20000
  - name: media-1
    port: 20001
    protocol: UDP
    targetPort: 20001
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: shared-0
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: has 192.0.2.103 and 2001:db8::101
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.103
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
      - port: 20000
        protocol: UDP
      - port: 20001
        protocol: UDP
    - ip: 2001:db8::101
      ipMode: VIP
      ports:
      - port: 9090
        protocol: TCP
      - port: 9090
        protocol: UDP
      - port: 20000
        protocol: UDP
      - port: 20001
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/mode: Shared
    perpod.io/pool: lan
    perpod.io/port-blocks: media=2
    perpod.io/stamped: '{"name":"shared-1","member":1,"annotations":["perpod.io/pool"],"spec":["loadBalancerClass","allocateLoadBalancerNodePorts","externalTrafficPolicy","ipFamilyPolicy"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:52Z"
  labels:
    perpod.io/member: "1"
    perpod.io/per-pod-service: shared
  name: shared-1
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: shared
    uid: 959a3a70-f885-4c4a-86fa-0c2abe566a09
  uid: d42914be-1a57-482d-891a-fcd1362f1542
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.78.210
  clusterIPs:
  - 10.96.78.210
  - fd00:96::2b76
  externalTrafficPolicy: Local
  healthCheckNodePort: 32469
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: tcp
    port: 9091
    protocol: TCP
    targetPort: 9090
  - name: udp
    port: 9091
    protocol: UDP
    targetPort: 9090
  - name: media-0
    port: 20002
    protocol: UDP
    targetPort: 20002
  - name: media-1
    port: 20003
    protocol: UDP
    targetPort: 20003
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: shared-1
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: has 192.0.2.103 and 2001:db8::101
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.103
      ipMode: VIP
      ports:
      - port: 9091
        protocol: TCP
      - port: 9091
        protocol: UDP
      - port: 20002
        protocol: UDP
      - port: 20003
        protocol: UDP
    - ip: 2001:db8::101
      ipMode: VIP
      ports:
      - port: 9091
        protocol: TCP
      - port: 9091
        protocol: UDP
      - port: 20002
        protocol: UDP
      - port: 20003
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/mode: Shared
    perpod.io/pool: lan
    perpod.io/port-blocks: media=2
    perpod.io/stamped: '{"name":"shared-2","member":2,"annotations":["perpod.io/pool"],"spec":["loadBalancerClass","allocateLoadBalancerNodePorts","externalTrafficPolicy","ipFamilyPolicy"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:52Z"
  labels:
    perpod.io/member: "2"
    perpod.io/per-pod-service: shared
  name: shared-2
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: shared
    uid: 959a3a70-f885-4c4a-86fa-0c2abe566a09
  uid: 83bd829c-d843-445d-a3f1-3ca6f5afd200
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.192.146
  clusterIPs:
  - 10.96.192.146
  - fd00:96::1990
  externalTrafficPolicy: Local
  healthCheckNodePort: 31287
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: tcp
    port: 9092
    protocol: TCP
    targetPort: 9090
  - name: udp
    port: 9092
    protocol: UDP
    targetPort: 9090
  - name: media-0
    port: 20004
    protocol: UDP
    targetPort: 20004
  - name: media-1
    port: 20005
    protocol: UDP
    targetPort: 20005
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: shared-2
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:52Z"
    message: has 192.0.2.103 and 2001:db8::101
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.103
      ipMode: VIP
      ports:
      - port: 9092
        protocol: TCP
      - port: 9092
        protocol: UDP
      - port: 20004
        protocol: UDP
      - port: 20005
        protocol: UDP
    - ip: 2001:db8::101
      ipMode: VIP
      ports:
      - port: 9092
        protocol: TCP
      - port: 9092
        protocol: UDP
      - port: 20004
        protocol: UDP
      - port: 20005
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/mode: Shared
    perpod.io/pool: lan
    perpod.io/stamped: '{"name":"shared-bootstrap","member":-1,"annotations":["perpod.io/pool"],"spec":["loadBalancerClass","allocateLoadBalancerNodePorts","externalTrafficPolicy","ipFamilyPolicy"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:52Z"
  labels:
    perpod.io/member: bootstrap
    perpod.io/per-pod-service: shared
  name: shared-bootstrap
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: shared
    uid: 959a3a70-f885-4c4a-86fa-0c2abe566a09
  uid: 335fe7c7-0811-45eb-a7bf-d2d1f5db6e87
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.69.90
  clusterIPs:
  - 10.96.69.90
  - fd00:96::deab
  externalTrafficPolicy: Local
  healthCheckNodePort: 30551
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  - IPv6
  ipFamilyPolicy: RequireDualStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: tcp
    port: 9089
    protocol: TCP
    targetPort: 9090
  - name: udp
    port: 9089
    protocol: UDP
    targetPort: 9090
  selector:
    app: shared
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: has 192.0.2.103 and 2001:db8::101
    reason: Assigned
    status: "True"
    type: perpod.io/Assigned
  loadBalancer:
    ingress:
    - ip: 192.0.2.103
      ipMode: VIP
      ports:
      - port: 9089
        protocol: TCP
      - port: 9089
        protocol: UDP
    - ip: 2001:db8::101
      ipMode: VIP
      ports:
      - port: 9089
        protocol: TCP
      - port: 9089
        protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    perpod.io/mode: Dedicated
    perpod.io/pool: missing
    perpod.io/stamped: '{"name":"waiting-0","member":0,"annotations":["perpod.io/pool"],"spec":["loadBalancerClass","allocateLoadBalancerNodePorts"]}'
    perpod.io/when-deleted: Release
    perpod.io/when-scaled: Retain
  creationTimestamp: "2026-12-25T16:13:53Z"
  labels:
    perpod.io/member: "0"
    perpod.io/per-pod-service: waiting
  name: waiting-0
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: waiting
    uid: 7722ede8-9545-41e4-ba91-95332c1241f6
  uid: d42430f4-5cfd-44d6-a4cf-3f2106560399
spec:
  allocateLoadBalancerNodePorts: false
  clusterIP: 10.96.124.160
  clusterIPs:
  - 10.96.124.160
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  loadBalancerClass: perpod.io/l2
  ports:
  - name: main
    port: 9090
    protocol: TCP
    targetPort: 9090
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: waiting-0
  sessionAffinity: None
  type: LoadBalancer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:13:53Z"
    message: AddressPool "missing" does not exist or is not ready
    reason: NoPool
    status: "False"
    type: perpod.io/Assigned
  loadBalancer: {}
---
apiVersion: v1
data:
  bootstrap: 192.0.2.106:9090
  dedicated-0: dedicated-0.example.com:9090
  dedicated-1: dedicated-1.example.com:9090
  dedicated-2: dedicated-2.example.com:9090
  endpoints: dedicated-0.example.com:9090,dedicated-1.example.com:9090,dedicated-2.example.com:9090
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  labels:
    perpod.io/per-pod-service: dedicated
  name: dedicated-addresses
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: dedicated
    uid: 3ed91259-34b1-4e04-b446-8e7d5dfa8b21
  uid: da1852db-5df6-42aa-969f-f50b81604e16
---
apiVersion: v1
data:
  endpoints: 192.0.2.104:9090
  scaled-0: 192.0.2.104:9090
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  labels:
    perpod.io/per-pod-service: scaled
  name: scaled-addresses
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: scaled
    uid: 289bd079-f09d-421e-95a2-f666535c8f13
  uid: efa85a50-8b0e-46fa-bd25-f1944f6df7fe
---
apiVersion: v1
data:
  bootstrap: 192.0.2.103:9089
  endpoints: 192.0.2.103:9090,192.0.2.103:9091,192.0.2.103:9092
  shared-0: 192.0.2.103:9090
  shared-1: 192.0.2.103:9091
  shared-2: 192.0.2.103:9092
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  labels:
    perpod.io/per-pod-service: shared
  name: shared-addresses
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: shared
    uid: 959a3a70-f885-4c4a-86fa-0c2abe566a09
  uid: ec8b569c-f639-40b0-b0b9-ad251d56449f
---
apiVersion: v1
data:
  endpoints: ""
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T16:13:53Z"
  labels:
    perpod.io/per-pod-service: waiting
  name: waiting-addresses
  namespace: released
  ownerReferences:
  - apiVersion: perpod.io/v1alpha1
    controller: true
    kind: PerPodService
    name: waiting
    uid: 7722ede8-9545-41e4-ba91-95332c1241f6
  uid: 42789055-1d6f-4025-a259-33e419861fb0
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    dedicated.perpod.io/bootstrap: 192.0.2.106:9090
    dedicated.perpod.io/endpoint: dedicated-0.example.com:9090
    dedicated.perpod.io/endpoint.tcp: dedicated-0.example.com:9090
    dedicated.perpod.io/endpoint.udp: dedicated-0.example.com:9090
    dedicated.perpod.io/host: dedicated-0.example.com
    dedicated.perpod.io/ip: 192.0.2.107
    dedicated.perpod.io/ipv4: 192.0.2.107
    dedicated.perpod.io/ipv6: 2001:db8::103
    dedicated.perpod.io/port: "9090"
    dedicated.perpod.io/port.tcp: "9090"
    dedicated.perpod.io/port.udp: "9090"
    dedicated.perpod.io/started-with: '{"values":{"host":"192.0.2.107"},"restarts":{"echo":0}}'
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: dedicated-
  generation: 2
  labels:
    app: dedicated
    apps.kubernetes.io/pod-index: "0"
    controller-revision-hash: dedicated-689656c577
    statefulset.kubernetes.io/pod-name: dedicated-0
  name: dedicated-0
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: dedicated
    uid: 508960a8-4d21-4884-8820-4ce8e0873da5
  uid: cc177481-ce25-4e09-89ea-3f62c2e6037c
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - --report=HOST
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    - name: HOST
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.annotations['dedicated.perpod.io/host']
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: dedicated-0
  nodeName: n1
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:54Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:54Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://9a0f6f11d3973cba07e9c91ea199b01930983f460bbfe4172cf958af694552bd
    image: localhost/echo:lab
    imageID: sha256:5903cd289d4ebef805514a8f263d8a52a40f0cfb458d5173e447d5c30c778d41
    lastState: {}
    name: echo
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T16:13:57Z"
  hostIP: 192.0.2.11
  hostIPs:
  - ip: 192.0.2.11
  - ip: 2001:db8::11
  observedGeneration: 2
  phase: Running
  podIP: 10.244.1.4
  podIPs:
  - ip: 10.244.1.4
  - ip: fd00:244:1::4
  qosClass: BestEffort
  startTime: "2026-12-25T16:13:54Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    dedicated.perpod.io/bootstrap: 192.0.2.106:9090
    dedicated.perpod.io/endpoint: dedicated-1.example.com:9090
    dedicated.perpod.io/endpoint.tcp: dedicated-1.example.com:9090
    dedicated.perpod.io/endpoint.udp: dedicated-1.example.com:9090
    dedicated.perpod.io/host: dedicated-1.example.com
    dedicated.perpod.io/ip: 192.0.2.115
    dedicated.perpod.io/ipv4: 192.0.2.115
    dedicated.perpod.io/ipv6: 2001:db8::10f
    dedicated.perpod.io/port: "9090"
    dedicated.perpod.io/port.tcp: "9090"
    dedicated.perpod.io/port.udp: "9090"
    dedicated.perpod.io/started-with: '{"values":{"host":"192.0.2.115"},"restarts":{"echo":0}}'
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: dedicated-
  generation: 2
  labels:
    app: dedicated
    apps.kubernetes.io/pod-index: "1"
    controller-revision-hash: dedicated-689656c577
    statefulset.kubernetes.io/pod-name: dedicated-1
  name: dedicated-1
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: dedicated
    uid: 508960a8-4d21-4884-8820-4ce8e0873da5
  uid: e72814bd-0d5e-4433-a4a0-711b6687947c
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - --report=HOST
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    - name: HOST
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.annotations['dedicated.perpod.io/host']
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: dedicated-1
  nodeName: n2
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:54Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:54Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://e3076a9f794232de2c7cd7ff6b1998aa490bd46e48895b8b8009b4806961e918
    image: localhost/echo:lab
    imageID: sha256:5903cd289d4ebef805514a8f263d8a52a40f0cfb458d5173e447d5c30c778d41
    lastState: {}
    name: echo
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T16:13:57Z"
  hostIP: 192.0.2.12
  hostIPs:
  - ip: 192.0.2.12
  - ip: 2001:db8::12
  observedGeneration: 2
  phase: Running
  podIP: 10.244.2.3
  podIPs:
  - ip: 10.244.2.3
  - ip: fd00:244:2::3
  qosClass: BestEffort
  startTime: "2026-12-25T16:13:54Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    dedicated.perpod.io/bootstrap: 192.0.2.106:9090
    dedicated.perpod.io/endpoint: dedicated-2.example.com:9090
    dedicated.perpod.io/endpoint.tcp: dedicated-2.example.com:9090
    dedicated.perpod.io/endpoint.udp: dedicated-2.example.com:9090
    dedicated.perpod.io/host: dedicated-2.example.com
    dedicated.perpod.io/ip: 192.0.2.100
    dedicated.perpod.io/ipv4: 192.0.2.100
    dedicated.perpod.io/ipv6: 2001:db8::100
    dedicated.perpod.io/port: "9090"
    dedicated.perpod.io/port.tcp: "9090"
    dedicated.perpod.io/port.udp: "9090"
    dedicated.perpod.io/started-with: '{"values":{"host":"192.0.2.100"},"restarts":{"echo":0}}'
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: dedicated-
  generation: 2
  labels:
    app: dedicated
    apps.kubernetes.io/pod-index: "2"
    controller-revision-hash: dedicated-689656c577
    statefulset.kubernetes.io/pod-name: dedicated-2
  name: dedicated-2
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: dedicated
    uid: 508960a8-4d21-4884-8820-4ce8e0873da5
  uid: 223238d6-f199-4833-a63e-0345f4de2911
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - --report=HOST
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    - name: HOST
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.annotations['dedicated.perpod.io/host']
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: dedicated-2
  nodeName: n3
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:55Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:55Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://dec91d2bc04eec03a5bdc99ff2fa19d78a8f7733a01602180b6f056ef20b9b06
    image: localhost/echo:lab
    imageID: sha256:5903cd289d4ebef805514a8f263d8a52a40f0cfb458d5173e447d5c30c778d41
    lastState: {}
    name: echo
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T16:13:57Z"
  hostIP: 192.0.2.13
  hostIPs:
  - ip: 192.0.2.13
  - ip: 2001:db8::13
  observedGeneration: 2
  phase: Running
  podIP: 10.244.3.4
  podIPs:
  - ip: 10.244.3.4
  - ip: fd00:244:3::4
  qosClass: BestEffort
  startTime: "2026-12-25T16:13:55Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    deleted.perpod.io/endpoint: 192.0.2.108:9090
    deleted.perpod.io/endpoint.tcp: 192.0.2.108:9090
    deleted.perpod.io/host: 192.0.2.108
    deleted.perpod.io/ip: 192.0.2.108
    deleted.perpod.io/ipv4: 192.0.2.108
    deleted.perpod.io/port: "9090"
    deleted.perpod.io/port.tcp: "9090"
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: deleted-
  generation: 2
  labels:
    app: deleted
    apps.kubernetes.io/pod-index: "0"
    controller-revision-hash: deleted-b587b4696
    statefulset.kubernetes.io/pod-name: deleted-0
  name: deleted-0
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: deleted
    uid: e1732807-92cd-4db1-b7dd-0cd32a76829d
  uid: f46b9c3c-57eb-4d4d-bab0-77888c534a62
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: deleted-0
  nodeName: n3
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:54Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:54Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://f001879dae31c2022b688f7ab9846dc62999f7c02363534243c50de6bf419184
    image: localhost/echo:lab
    imageID: sha256:5903cd289d4ebef805514a8f263d8a52a40f0cfb458d5173e447d5c30c778d41
    lastState: {}
    name: echo
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T16:13:57Z"
  hostIP: 192.0.2.13
  hostIPs:
  - ip: 192.0.2.13
  - ip: 2001:db8::13
  observedGeneration: 2
  phase: Running
  podIP: 10.244.3.3
  podIPs:
  - ip: 10.244.3.3
  - ip: fd00:244:3::3
  qosClass: BestEffort
  startTime: "2026-12-25T16:13:54Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    scaled.perpod.io/endpoint: 192.0.2.104:9090
    scaled.perpod.io/endpoint.tcp: 192.0.2.104:9090
    scaled.perpod.io/host: 192.0.2.104
    scaled.perpod.io/ip: 192.0.2.104
    scaled.perpod.io/ipv4: 192.0.2.104
    scaled.perpod.io/port: "9090"
    scaled.perpod.io/port.tcp: "9090"
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: scaled-
  generation: 2
  labels:
    app: scaled
    apps.kubernetes.io/pod-index: "0"
    controller-revision-hash: scaled-784c8c4f97
    statefulset.kubernetes.io/pod-name: scaled-0
  name: scaled-0
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: scaled
    uid: a70a6d1d-4fb2-4c75-9201-741cdcd3bafa
  uid: 4c5d2676-432e-4234-9647-75a0f8c28b81
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: scaled-0
  nodeName: n1
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:56Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:54Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:56Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:56Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:54Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://945f9599141ba25a494221a4f8cadc15c68fb0cb015fca97b2650f87d7bd7aee
    image: localhost/echo:lab
    imageID: sha256:5903cd289d4ebef805514a8f263d8a52a40f0cfb458d5173e447d5c30c778d41
    lastState: {}
    name: echo
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T16:13:55Z"
  hostIP: 192.0.2.11
  hostIPs:
  - ip: 192.0.2.11
  - ip: 2001:db8::11
  observedGeneration: 2
  phase: Running
  podIP: 10.244.1.3
  podIPs:
  - ip: 10.244.1.3
  - ip: fd00:244:1::3
  qosClass: BestEffort
  startTime: "2026-12-25T16:13:54Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    shared.perpod.io/bootstrap: 192.0.2.103:9089
    shared.perpod.io/endpoint: 192.0.2.103:9090
    shared.perpod.io/endpoint.media: 192.0.2.103:20000
    shared.perpod.io/endpoint.tcp: 192.0.2.103:9090
    shared.perpod.io/endpoint.udp: 192.0.2.103:9090
    shared.perpod.io/host: 192.0.2.103
    shared.perpod.io/ip: 192.0.2.103
    shared.perpod.io/ipv4: 192.0.2.103
    shared.perpod.io/ipv6: 2001:db8::101
    shared.perpod.io/last-port.media: "20001"
    shared.perpod.io/port: "9090"
    shared.perpod.io/port.media: "20000"
    shared.perpod.io/port.tcp: "9090"
    shared.perpod.io/port.udp: "9090"
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: shared-
  generation: 2
  labels:
    app: shared
    apps.kubernetes.io/pod-index: "0"
    controller-revision-hash: shared-5fb7b447d4
    statefulset.kubernetes.io/pod-name: shared-0
  name: shared-0
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: shared
    uid: 600d80ea-a8a1-4767-9a90-1d11c2798ae6
  uid: 0ea780b1-6617-409c-93a5-6dc0fe8f99d5
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: shared-0
  nodeName: n1
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:58Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:55Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:58Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:58Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:55Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://e540770434a0b11d2274c142e5756ccc3920afec847609706f76b3e55369c7f9
    image: localhost/echo:lab
    imageID: sha256:5903cd289d4ebef805514a8f263d8a52a40f0cfb458d5173e447d5c30c778d41
    lastState: {}
    name: echo
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T16:13:57Z"
  hostIP: 192.0.2.11
  hostIPs:
  - ip: 192.0.2.11
  - ip: 2001:db8::11
  observedGeneration: 2
  phase: Running
  podIP: 10.244.1.5
  podIPs:
  - ip: 10.244.1.5
  - ip: fd00:244:1::5
  qosClass: BestEffort
  startTime: "2026-12-25T16:13:55Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    shared.perpod.io/bootstrap: 192.0.2.103:9089
    shared.perpod.io/endpoint: 192.0.2.103:9091
    shared.perpod.io/endpoint.media: 192.0.2.103:20002
    shared.perpod.io/endpoint.tcp: 192.0.2.103:9091
    shared.perpod.io/endpoint.udp: 192.0.2.103:9091
    shared.perpod.io/host: 192.0.2.103
    shared.perpod.io/ip: 192.0.2.103
    shared.perpod.io/ipv4: 192.0.2.103
    shared.perpod.io/ipv6: 2001:db8::101
    shared.perpod.io/last-port.media: "20003"
    shared.perpod.io/port: "9091"
    shared.perpod.io/port.media: "20002"
    shared.perpod.io/port.tcp: "9091"
    shared.perpod.io/port.udp: "9091"
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: shared-
  generation: 2
  labels:
    app: shared
    apps.kubernetes.io/pod-index: "1"
    controller-revision-hash: shared-5fb7b447d4
    statefulset.kubernetes.io/pod-name: shared-1
  name: shared-1
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: shared
    uid: 600d80ea-a8a1-4767-9a90-1d11c2798ae6
  uid: ea31bebe-6fb8-4cbf-8a19-53ca710ad89b
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: shared-1
  nodeName: n2
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:55Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:57Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:55Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://c0839835bbca42361ded374807f645373f8679b4f30b9fb3b63aa2b3096aa9f5
    image: localhost/echo:lab
    imageID: sha256:5903cd289d4ebef805514a8f263d8a52a40f0cfb458d5173e447d5c30c778d41
    lastState: {}
    name: echo
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T16:13:57Z"
  hostIP: 192.0.2.12
  hostIPs:
  - ip: 192.0.2.12
  - ip: 2001:db8::12
  observedGeneration: 2
  phase: Running
  podIP: 10.244.2.4
  podIPs:
  - ip: 10.244.2.4
  - ip: fd00:244:2::4
  qosClass: BestEffort
  startTime: "2026-12-25T16:13:55Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    shared.perpod.io/bootstrap: 192.0.2.103:9089
    shared.perpod.io/endpoint: 192.0.2.103:9092
    shared.perpod.io/endpoint.media: 192.0.2.103:20004
    shared.perpod.io/endpoint.tcp: 192.0.2.103:9092
    shared.perpod.io/endpoint.udp: 192.0.2.103:9092
    shared.perpod.io/host: 192.0.2.103
    shared.perpod.io/ip: 192.0.2.103
    shared.perpod.io/ipv4: 192.0.2.103
    shared.perpod.io/ipv6: 2001:db8::101
    shared.perpod.io/last-port.media: "20005"
    shared.perpod.io/port: "9092"
    shared.perpod.io/port.media: "20004"
    shared.perpod.io/port.tcp: "9092"
    shared.perpod.io/port.udp: "9092"
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: shared-
  generation: 2
  labels:
    app: shared
    apps.kubernetes.io/pod-index: "2"
    controller-revision-hash: shared-5fb7b447d4
    statefulset.kubernetes.io/pod-name: shared-2
  name: shared-2
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: shared
    uid: 600d80ea-a8a1-4767-9a90-1d11c2798ae6
  uid: 57a7eb85-f87a-40e7-90aa-673777b41640
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: shared-2
  nodeName: n3
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:56Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:55Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:56Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:56Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:55Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://021b4b12243d052c3b7a2a4cf847c11aed42ef411821af049e5cadd579dfea5c
    image: localhost/echo:lab
    imageID: sha256:5903cd289d4ebef805514a8f263d8a52a40f0cfb458d5173e447d5c30c778d41
    lastState: {}
    name: echo
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T16:13:56Z"
  hostIP: 192.0.2.13
  hostIPs:
  - ip: 192.0.2.13
  - ip: 2001:db8::13
  observedGeneration: 2
  phase: Running
  podIP: 10.244.3.5
  podIPs:
  - ip: 10.244.3.5
  - ip: fd00:244:3::5
  qosClass: BestEffort
  startTime: "2026-12-25T16:13:55Z"
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: "2026-12-25T16:13:52Z"
  generateName: waiting-
  generation: 1
  labels:
    app: waiting
    apps.kubernetes.io/pod-index: "0"
    controller-revision-hash: waiting-656d58669d
    statefulset.kubernetes.io/pod-name: waiting-0
  name: waiting-0
  namespace: released
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: waiting
    uid: e1fd86ba-11be-4ac0-8c9a-9474e3473de9
  uid: 2d9f799d-ba3e-4bfe-945d-c1749dc703b1
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - --stop-delay=0s
    - "9090"
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: spec.nodeName
    image: localhost/echo:lab
    imagePullPolicy: IfNotPresent
    name: echo
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: waiting-0
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: lab
  schedulingGates:
  - name: perpod.io/address
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 5
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T16:13:52Z"
    message: Scheduling is blocked due to non-empty scheduling gates
    reason: SchedulingGated
    status: "False"
    type: PodScheduled
  phase: Pending
  qosClass: BestEffort
