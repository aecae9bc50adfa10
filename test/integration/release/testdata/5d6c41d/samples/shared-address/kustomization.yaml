# Three brokers behind one address, each on a port of its own, and each seeing its clients' addresses.
#   kubectl apply -k samples/shared-address
#   curl http://192.0.2.150:9091/cgi-bin/whoami    # broker-1 sees 192.0.2.2
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- pool.yaml
- perpodservice.yaml
- statefulset.yaml
