apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: broker
  annotations: {perpod.io/services: broker}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: broker}
  template:
    metadata:
      labels: {app: broker}
    spec:
      terminationGracePeriodSeconds: 1
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app: broker}
      containers:
      - name: broker # A stand-in that says who it is and whom it sees.
        image: busybox:1
        command: [sh, -c]
        args:
        - |
          mkdir -p /tmp/www/cgi-bin
          cat >/tmp/www/cgi-bin/whoami <<'END'
          #!/bin/sh
          printf 'Content-Type: text/plain\n\n%s sees %s\n' "$HOSTNAME" "$REMOTE_ADDR" | sed 's/\[::ffff:\(.*\)\]/\1/'
          END
          chmod +x /tmp/www/cgi-bin/whoami
          exec httpd -f -p 9090 -h /tmp/www
        readinessProbe:
          tcpSocket: {port: 9090}
          periodSeconds: 1
