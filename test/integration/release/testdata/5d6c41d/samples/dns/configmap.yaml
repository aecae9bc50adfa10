apiVersion: v1
kind: ConfigMap
metadata:
  name: ns
data:
  Corefile: |
    example.com:1053 {
        whoami
    }
