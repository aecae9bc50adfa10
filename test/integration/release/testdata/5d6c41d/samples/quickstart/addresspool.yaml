apiVersion: perpod.io/v1alpha1
kind: AddressPool
metadata:
  name: lan
spec:
  # Replace these with addresses of your nodes' LAN that nothing else uses, and that DHCP does not hand out.
  addresses: [192.0.2.100-192.0.2.149, 2001:db8::100/120]
