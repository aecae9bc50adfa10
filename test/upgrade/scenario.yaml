# What a user of a release has applied. scenario.go adds the StatefulSets, and the changes that follow.
# Every release must accept this file. The ports named tcp and udp lead to echo servers.
apiVersion: perpod.io/v1alpha1
kind: AddressPool
metadata: {name: lan}
spec:
  addresses: [192.0.2.100-192.0.2.115, "2001:db8::100/124"]
  exclude: [192.0.2.101]
  priority: 10
  maxAddressesPerNamespace: 100
  announce:
    interfaces: [eth0]
    nodeSelector: {matchLabels: {kubernetes.io/os: linux}}
---
# scenario.go also gives this address to the lab's client, so that a speaker has a trouble to report.
apiVersion: perpod.io/v1alpha1
kind: AddressPool
metadata: {name: in-use}
spec: {addresses: [192.0.2.3], autoAssign: false}
---
# The PerPodService below adopts this Service as its ordinal 2.
apiVersion: v1
kind: Service
metadata:
  name: dedicated-2
  annotations: {perpod.io/adopt: dedicated, example.com/foreign: kept}
spec:
  type: LoadBalancer
  loadBalancerClass: perpod.io/l2
  ipFamilyPolicy: RequireDualStack
  ports: [{name: tcp, port: 9090}]
---
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata: {name: dedicated}
spec:
  bootstrap: {}
  serviceTemplate:
    metadata:
      labels: {example.com/team: storage}
      annotations: {example.com/tier: gold}
    spec:
      ipFamilyPolicy: RequireDualStack
      loadBalancerSourceRanges: [192.0.2.0/24, "2001:db8::/64"]
      ports: [{name: tcp, port: 9090}, {name: udp, port: 9090, protocol: UDP}]
  overrides:
  - ordinal: 1
    addresses: {ips: [192.0.2.115, "2001:db8::10f"]}
    serviceTemplate: {metadata: {annotations: {example.com/tier: silver}}}
---
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata: {name: shared}
spec:
  addresses: {mode: Shared, pool: lan}
  bootstrap:
    serviceTemplate: {spec: {ports: [{name: tcp, port: 9089}, {name: udp, port: 9089}]}}
  portRules: [{name: media, count: 2, strideTargetPort: true}]
  serviceTemplate:
    spec:
      externalTrafficPolicy: Local
      ipFamilyPolicy: RequireDualStack
      ports: [{name: tcp, port: 9090}, {name: udp, port: 9090, protocol: UDP}, {name: media, port: 20000, protocol: UDP}]
---
# Its StatefulSet is scaled down, which retains the address of ordinal 1.
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata: {name: scaled}
spec:
  serviceTemplate: {spec: {ports: [{name: tcp, port: 9090}]}}
---
# It is deleted, which retains the address of ordinal 0.
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata: {name: deleted}
spec:
  retention: {whenDeleted: Retain}
  serviceTemplate: {spec: {ports: [{name: tcp, port: 9090}]}}
---
# It never gets an address, so its pod stays behind the gate.
apiVersion: perpod.io/v1alpha1
kind: PerPodService
metadata: {name: waiting}
spec:
  addresses: {pool: missing}
  serviceTemplate: {spec: {ports: [{name: main, port: 9090}]}}
---
apiVersion: v1
kind: Service
metadata:
  name: hand-written
  annotations: {perpod.io/managed: "true", metallb.io/loadBalancerIPs: 192.0.2.114}
spec:
  type: LoadBalancer
  selector: {app: dedicated}
  sessionAffinity: ClientIP
  ports: [{name: tcp, port: 80, targetPort: 9090}]
---
apiVersion: v1
kind: Service
metadata:
  name: keyed-tcp
  annotations: {perpod.io/sharing-key: pair}
spec:
  type: LoadBalancer
  loadBalancerClass: perpod.io/l2
  externalTrafficPolicy: Local
  selector: {statefulset.kubernetes.io/pod-name: shared-0}
  ports: [{name: tcp, port: 53, targetPort: 9090}]
---
apiVersion: v1
kind: Service
metadata:
  name: keyed-udp
  annotations: {perpod.io/sharing-key: pair}
spec:
  type: LoadBalancer
  loadBalancerClass: perpod.io/l2
  externalTrafficPolicy: Local
  selector: {statefulset.kubernetes.io/pod-name: shared-1}
  ports: [{name: udp, port: 53, targetPort: 9090, protocol: UDP}]
---
apiVersion: v1
kind: Service
metadata:
  name: in-use
  annotations: {perpod.io/pool: in-use}
spec:
  type: LoadBalancer
  loadBalancerClass: perpod.io/l2
  selector: {app: dedicated}
  ports: [{name: main, port: 9090}]
