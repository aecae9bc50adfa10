apiVersion: perpod.io/v1alpha1
kind: AddressPool
metadata:
  name: one-address
spec:
  addresses: [192.0.2.150] # Replace it with a free address on your nodes' LAN.
  autoAssign: false # Only for Services that ask for this pool.
