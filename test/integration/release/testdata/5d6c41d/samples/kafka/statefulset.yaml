apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
  annotations:
    perpod.io/services: kafka
spec:
  replicas: 3
  podManagementPolicy: Parallel
  serviceName: kafka
  selector:
    matchLabels: {app: kafka}
  template:
    metadata:
      labels: {app: kafka}
    spec:
      schedulingGates: [{name: perpod.io/address}]
      automountServiceAccountToken: false
      enableServiceLinks: false # the image would take KAFKA_0_PORT and the like for settings
      securityContext: {fsGroup: 1000}
      containers:
      - name: kafka
        image: apache/kafka:4.1.0
        env:
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: ENDPOINT
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['kafka.perpod.io/endpoint']"}}
        - name: KAFKA_ADVERTISED_LISTENERS
          value: INTERNAL://$(POD_NAME).kafka.$(NAMESPACE).svc:9092,EXTERNAL://$(ENDPOINT)
        - name: KAFKA_LISTENERS
          value: INTERNAL://:9092,CONTROLLER://:9093,EXTERNAL://:9094
        - name: KAFKA_LISTENER_SECURITY_PROTOCOL_MAP # anyone on the LAN can connect: add TLS and SASL
          value: INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,EXTERNAL:PLAINTEXT
        - name: KAFKA_INTER_BROKER_LISTENER_NAME
          value: INTERNAL
        - name: KAFKA_CONTROLLER_LISTENER_NAMES
          value: CONTROLLER
        - name: KAFKA_NODE_ID
          valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
        - name: KAFKA_PROCESS_ROLES
          value: broker,controller
        - name: KAFKA_CONTROLLER_QUORUM_VOTERS
          value: 0@kafka-0.kafka.$(NAMESPACE).svc:9093,1@kafka-1.kafka.$(NAMESPACE).svc:9093,2@kafka-2.kafka.$(NAMESPACE).svc:9093
        - name: KAFKA_LOG_DIRS
          value: /var/lib/kafka/data/logs
        - name: CLUSTER_ID # make your own with `kafka-storage.sh random-uuid`
          value: MMuKrA2GRraXIeQhl3_VpQ
        readinessProbe:
          tcpSocket: {port: 9094}
          periodSeconds: 2
        volumeMounts: [{name: data, mountPath: /var/lib/kafka/data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 10Gi}}
