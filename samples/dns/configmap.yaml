apiVersion: v1
kind: ConfigMap
metadata:
  name: ns
data:
  Corefile: |
    example.com:1053 {
        whoami # answers with the address of whoever asks
        nsid   # and, to dig +nsid, with the name of the pod
    }
