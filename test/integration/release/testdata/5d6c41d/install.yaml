apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: perpod
    pod-security.kubernetes.io/enforce: privileged
  name: perpod-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: perpod
  name: addressallocations.perpod.io
spec:
  group: perpod.io
  names:
    categories:
    - perpod
    kind: AddressAllocation
    listKind: AddressAllocationList
    plural: addressallocations
    singular: addressallocation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .spec.holders[0].namespace
      name: Namespace
      type: string
    - jsonPath: .spec.holders[0].service
      name: Service
      type: string
    - jsonPath: .spec.holders[0].perPodService
      name: PerPodService
      type: string
    - jsonPath: .spec.holders[0].member
      name: Member
      type: string
    - jsonPath: .spec.sharingKey
      name: Sharing key
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AddressAllocation records who holds one address. Together they are perpod's ledger: perpod writes
          them, speakers announce only what they hold, and a backup must include them.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is the address and its holders.
            properties:
              address:
                description: address is the address, in its canonical form.
                maxLength: 45
                type: string
              announce:
                description: announce is a copy of the pool's, so that the address
                  stays announced as it was if the pool goes.
                properties:
                  interfaces:
                    description: |-
                      interfaces names the interfaces to announce on. By default it is the one
                      whose subnet holds the address, else that of the default route.
                    items:
                      maxLength: 15
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: |-
                      mode is L2 (the default) for ARP and NDP, or None for addresses that a provider routes.
                      Only a None pool may hold a node's own address.
                    enum:
                    - L2
                    - None
                    type: string
                  nodeSelector:
                    description: nodeSelector says which nodes may announce. By default
                      all may.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              holders:
                description: holders use the address, each with ports that no other
                  has.
                items:
                  description: Holder is one user of an address. Holders match by
                    name, never by UID, so that a backup restores them.
                  properties:
                    externalTrafficPolicy:
                      description: externalTrafficPolicy is that of the Service. Under
                        Local only certain nodes can deliver its traffic.
                      type: string
                    member:
                      description: member is the ordinal of a stamped holder, or "bootstrap".
                      type: string
                    namespace:
                      description: namespace is that of the Service.
                      type: string
                    perPodService:
                      description: perPodService names the PerPodService of a stamped
                        holder.
                      type: string
                    ports:
                      description: ports are the ports that it holds on the address.
                      items:
                        description: HeldPort is a protocol and a number.
                        properties:
                          port:
                            description: port is the number.
                            format: int32
                            type: integer
                          protocol:
                            description: protocol is TCP, UDP or SCTP.
                            type: string
                        required:
                        - port
                        - protocol
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    requestedPool:
                      description: requestedPool is the pool that the holder named
                        when it got the address. It moves only if it names another.
                      type: string
                    retainedIn:
                      description: |-
                        retainedIn is the UID that this object had when the holder was last known to be retained. Where it differs,
                        the ledger came from a backup, and a missing PerPodService may be about to follow.
                      type: string
                    retention:
                      description: retention holds both policies of a stamped holder,
                        since they outlive its PerPodService.
                      properties:
                        whenDeleted:
                          description: |-
                            whenDeleted applies to all addresses, retained ones too, once the PerPodService
                            is gone: Retain or Release (the default).
                          enum:
                          - Retain
                          - Release
                          type: string
                        whenScaled:
                          description: 'whenScaled applies to an ordinal that is no
                            longer wanted: Retain (the default) or Release.'
                          enum:
                          - Retain
                          - Release
                          type: string
                      type: object
                    service:
                      description: service names the Service that has the address
                        now. It is empty while the address is only retained.
                      type: string
                    sessionAffinity:
                      description: sessionAffinity is ClientIP if that of the Service
                        is, so that steering keeps a client with one node.
                      type: string
                    shared:
                      description: shared is true for a member of a PerPodService
                        in Shared mode.
                      type: boolean
                    sharingKey:
                      description: sharingKey is the holder's key where it differs
                        from spec.sharingKey, as it does while keys are being changed.
                      type: string
                  required:
                  - namespace
                  type: object
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              pool:
                description: pool names the AddressPool that holds the address, or
                  that last did.
                type: string
              sharingKey:
                description: sharingKey is the key that the holders have in common.
                type: string
            required:
            - address
            - holders
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: perpod
  name: addresspools.perpod.io
spec:
  group: perpod.io
  names:
    categories:
    - perpod
    kind: AddressPool
    listKind: AddressPoolList
    plural: addresspools
    singular: addresspool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.addresses
      name: Addresses
      type: string
    - jsonPath: .status.ipv4.assigned
      name: IPv4 used
      type: integer
    - jsonPath: .status.ipv4.available
      name: IPv4 free
      type: integer
    - jsonPath: .status.ipv6.assigned
      name: IPv6 used
      type: integer
    - jsonPath: .status.ipv6.available
      name: IPv6 free
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AddressPool is a set of addresses that perpod may give to Services.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec lists the addresses and who may use them.
            properties:
              addresses:
                description: addresses are CIDRs, first-last ranges and single addresses,
                  IPv4 and IPv6.
                items:
                  maxLength: 100
                  type: string
                  x-kubernetes-validations:
                  - message: 'write a CIDR, a first-last range or one address, each
                      address in full: 192.0.2.0/24, 192.0.2.10-192.0.2.20, 2001:db8::7'
                    rule: self.contains(',') || self.contains('%') || self.matches('(^|[
                      -])0[0-9]+[.]|[.]0[0-9]') || isCIDR(self.replace(' ', "")) ||
                      self.split('-', 2).all(part, isIP(part.trim()))
                  - message: 'has a zone: leave out the % and what follows it'
                    rule: '!self.contains(''%'')'
                  - message: 'has a leading zero, which some programs read as octal:
                      leave it out'
                    rule: '!self.matches(''(^|[ ,-])0[0-9]+[.]|[.]0[0-9]'')'
                  - message: 'mixes IPv4 and IPv6: give each family a range of its
                      own'
                    rule: '!self.matches(''^[^,]*([.][^,]*-[^,]*:|:[^,]*-[^,]*[.])[^,]*$'')'
                  - message: 'is reversed: write the lower address first'
                    rule: '!self.matches(''^ *([0-9]{1,3}[.]){3}[0-9]{1,3} *- *([0-9]{1,3}[.]){3}[0-9]{1,3}
                      *$'') || [self.findAll(''[0-9]+'')].all(n, (((int(n[4]) - int(n[0]))
                      * 256 + int(n[5]) - int(n[1])) * 256 + int(n[6]) - int(n[2]))
                      * 256 + int(n[7]) - int(n[3]) >= 0)'
                  - message: 'is a loopback address: use unicast addresses that clients
                      can reach'
                    rule: '!self.matches(''(^|[ ,-])(127[.]|::1($|[ ,/-]))'')'
                  - message: 'is a multicast address: use unicast addresses that clients
                      can reach'
                    rule: '!self.matches(''(^|[ ,-])(22[4-9][.]|23[0-9][.]|(?i)ff[0-9a-f]{2}:)'')'
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              announce:
                description: announce says how and where the addresses are announced.
                properties:
                  interfaces:
                    description: |-
                      interfaces names the interfaces to announce on. By default it is the one
                      whose subnet holds the address, else that of the default route.
                    items:
                      maxLength: 15
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: |-
                      mode is L2 (the default) for ARP and NDP, or None for addresses that a provider routes.
                      Only a None pool may hold a node's own address.
                    enum:
                    - L2
                    - None
                    type: string
                  nodeSelector:
                    description: nodeSelector says which nodes may announce. By default
                      all may.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              autoAssign:
                default: true
                description: autoAssign set to false keeps the pool for Services that
                  name it or one of its addresses.
                type: boolean
              exclude:
                description: exclude lists, in the same forms, addresses that are
                  never handed out.
                items:
                  maxLength: 100
                  type: string
                  x-kubernetes-validations:
                  - message: 'write a CIDR, a first-last range or one address, each
                      address in full: 192.0.2.0/24, 192.0.2.10-192.0.2.20, 2001:db8::7'
                    rule: self.contains(',') || self.contains('%') || self.matches('(^|[
                      -])0[0-9]+[.]|[.]0[0-9]') || isCIDR(self.replace(' ', "")) ||
                      self.split('-', 2).all(part, isIP(part.trim()))
                  - message: 'has a zone: leave out the % and what follows it'
                    rule: '!self.contains(''%'')'
                  - message: 'has a leading zero, which some programs read as octal:
                      leave it out'
                    rule: '!self.matches(''(^|[ ,-])0[0-9]+[.]|[.]0[0-9]'')'
                  - message: 'mixes IPv4 and IPv6: give each family a range of its
                      own'
                    rule: '!self.matches(''^[^,]*([.][^,]*-[^,]*:|:[^,]*-[^,]*[.])[^,]*$'')'
                  - message: 'is reversed: write the lower address first'
                    rule: '!self.matches(''^ *([0-9]{1,3}[.]){3}[0-9]{1,3} *- *([0-9]{1,3}[.]){3}[0-9]{1,3}
                      *$'') || [self.findAll(''[0-9]+'')].all(n, (((int(n[4]) - int(n[0]))
                      * 256 + int(n[5]) - int(n[1])) * 256 + int(n[6]) - int(n[2]))
                      * 256 + int(n[7]) - int(n[3]) >= 0)'
                  - message: 'is a loopback address: use unicast addresses that clients
                      can reach'
                    rule: '!self.matches(''(^|[ ,-])(127[.]|::1($|[ ,/-]))'')'
                  - message: 'is a multicast address: use unicast addresses that clients
                      can reach'
                    rule: '!self.matches(''(^|[ ,-])(22[4-9][.]|23[0-9][.]|(?i)ff[0-9a-f]{2}:)'')'
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              maxAddressesPerNamespace:
                description: maxAddressesPerNamespace limits each namespace, retained
                  addresses included. By default there is no limit.
                format: int32
                minimum: 1
                type: integer
              namespaceSelector:
                description: namespaceSelector says which namespaces may draw from
                  the pool, by name or pin too. By default all may.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              priority:
                description: 'priority orders pools: a higher one is tried first,
                  and ties go by name.'
                format: int32
                type: integer
              serviceSelector:
                description: |-
                  serviceSelector says which Services may draw from the pool. Tenants label
                  their own Services, so it is no security boundary. By default all may.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              sharing:
                default: Keyed
                description: |-
                  sharing says which Services with disjoint ports share an address. Keyed: equal keys in one namespace.
                  KeyedAcrossNamespaces: equal keys anywhere. Open: as the last, and keyless Services share with each other.
                enum:
                - Keyed
                - KeyedAcrossNamespaces
                - Open
                type: string
            required:
            - addresses
            type: object
          status:
            default:
              observedGeneration: -1
            description: status counts the addresses.
            properties:
              conditions:
                description: conditions holds Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              ipv4:
                description: ipv4 counts the IPv4 addresses.
                properties:
                  assigned:
                    description: assigned counts the addresses that a Service has.
                    format: int64
                    type: integer
                  available:
                    description: available counts the addresses left for automatic
                      assignment, up to 2^53 - 1.
                    format: int64
                    type: integer
                  retained:
                    description: retained counts the addresses that are only kept
                      for ordinals without a Service.
                    format: int64
                    type: integer
                required:
                - assigned
                - available
                - retained
                type: object
              ipv6:
                description: ipv6 counts the IPv6 addresses.
                properties:
                  assigned:
                    description: assigned counts the addresses that a Service has.
                    format: int64
                    type: integer
                  available:
                    description: available counts the addresses left for automatic
                      assignment, up to 2^53 - 1.
                    format: int64
                    type: integer
                  retained:
                    description: retained counts the addresses that are only kept
                      for ordinals without a Service.
                    format: int64
                    type: integer
                required:
                - assigned
                - available
                - retained
                type: object
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes; -1 before the first.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: perpod
  name: nodeannouncements.perpod.io
spec:
  group: perpod.io
  names:
    categories:
    - perpod
    kind: NodeAnnouncement
    listKind: NodeAnnouncementList
    plural: nodeannouncements
    singular: nodeannouncement
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.announced
      name: Addresses
      type: integer
    - jsonPath: .status.troubles[0].reason
      name: Trouble
      type: string
    - jsonPath: .status.reportedAt
      name: Reported
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeAnnouncement is the report of the speaker on the node of the same name:
          what it announces, and what is wrong. It is written when something changes, never on a timer.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          status:
            description: 'status is the report. It is no subresource: the speaker
              writes the whole object at once.'
            properties:
              announced:
                description: announced counts the addresses that the node answers
                  for.
                format: int32
                type: integer
              interfaces:
                description: interfaces lists those addresses by interface.
                items:
                  description: AnnouncingInterface is an interface and the addresses
                    that are announced on it.
                  properties:
                    addresses:
                      description: addresses are the addresses, in their canonical
                        form.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    mac:
                      description: mac is the hardware address that clients are told.
                      type: string
                    name:
                      description: name is the name of the interface.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lostPeers:
                description: |-
                  lostPeers names the nodes whose speakers this one used to hear and no longer does.
                  A dead node cannot withdraw its report; this is how readers know to disregard it.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              reportedAt:
                description: reportedAt is when the report was written. Of two reports
                  that claim an address, the later counts.
                format: date-time
                type: string
              state:
                description: state is Starting, Active, Draining or HeldDown.
                type: string
              troubles:
                description: troubles lists what is wrong.
                items:
                  description: Trouble is something that a speaker finds wrong.
                  properties:
                    addresses:
                      description: addresses lists the addresses that are not announced
                        because of it, unless another node announces them.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    message:
                      description: message gives the cause and the cure.
                      type: string
                    reason:
                      description: reason is one word for it.
                      type: string
                    services:
                      description: |-
                        services lists, as namespace/name, the Services that it cuts off although their address is announced.
                        A trouble with neither addresses nor services is a warning about the node.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - message
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: perpod
  name: perpodservices.perpod.io
spec:
  group: perpod.io
  names:
    categories:
    - perpod
    kind: PerPodService
    listKind: PerPodServiceList
    plural: perpodservices
    shortNames:
    - pps
    singular: perpodservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.statefulSet
      name: StatefulSet
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.assigned
      name: Assigned
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Announced")].status
      name: Announced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.members[0].endpoint
      name: First endpoint
      type: string
    - jsonPath: .status.bootstrap.endpoint
      name: Bootstrap
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PerPodService gives each pod of a StatefulSet a Service, and so an address, of its own.
          The StatefulSet names it in the annotation perpod.io/services.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec describes the Services to stamp.
            properties:
              addresses:
                description: |-
                  addresses says where addresses come from and whether ordinals share one.
                  It applies to Services that perpod itself serves.
                properties:
                  ips:
                    description: ips pins addresses, at most one per family.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 2
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: |-
                      mode is Dedicated (the default) for an address per ordinal,
                      or Shared for one address with different ports per ordinal.
                    enum:
                    - Dedicated
                    - Shared
                    type: string
                  pool:
                    description: pool names the AddressPool to draw from. By default
                      any pool that admits the Service will do.
                    maxLength: 253
                    type: string
                  sharingKey:
                    description: sharingKey lets other Services with the same key
                      and different ports use the same address.
                    maxLength: 253
                    type: string
                type: object
              advertisedHost:
                description: |-
                  advertisedHost is the name that clients dial; it expands placeholders.
                  It defaults to the first address, else to the load balancer's hostname.
                maxLength: 253
                type: string
              bootstrap:
                description: 'bootstrap adds one Service over all ready pods. Write
                  `bootstrap: {}` for the defaults.'
                properties:
                  addresses:
                    description: |-
                      addresses says where its address comes from; pool and sharingKey default to those of spec.addresses.
                      In Shared mode it is on the ordinals' address.
                    properties:
                      ips:
                        description: ips pins addresses, at most one per family.
                        items:
                          maxLength: 64
                          type: string
                        maxItems: 2
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      pool:
                        description: pool names the AddressPool to draw from. By default
                          any pool that admits the Service will do.
                        maxLength: 253
                        type: string
                      sharingKey:
                        description: sharingKey lets other Services with the same
                          key and different ports use the same address.
                        maxLength: 253
                        type: string
                    type: object
                  advertisedHost:
                    description: |-
                      advertisedHost is the name that clients dial; it expands placeholders.
                      It defaults to the first address, else to the load balancer's hostname.
                    maxLength: 253
                    type: string
                  serviceTemplate:
                    description: |-
                      serviceTemplate is merged over the spec, but not the metadata, of the main template.
                      Its name defaults to $(NAME)-bootstrap. If it lists ports, the bootstrap has only those,
                      each merged over the main port of its name, and their numbers are final.
                    properties:
                      metadata:
                        description: metadata is the name, labels and annotations
                          of the Service.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: annotations are put on the Service; their
                              values expand placeholders.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: labels are put on the Service; their values
                              expand placeholders.
                            type: object
                          name:
                            description: name is the name of the Service. It must
                              differ between ordinals and expand to at most 63 characters.
                            maxLength: 253
                            type: string
                        type: object
                      spec:
                        description: spec is the spec of the Service.
                        properties:
                          allocateLoadBalancerNodePorts:
                            description: allocateLoadBalancerNodePorts defaults to
                              false for the class perpod.io/l2, which needs no node
                              ports.
                            type: boolean
                          clusterIP:
                            description: 'clusterIP is forbidden: each Service gets
                              its own.'
                            type: string
                            x-kubernetes-validations:
                            - message: 'remove it: each Service gets its own cluster
                                IP'
                              reason: FieldValueForbidden
                              rule: "false"
                          clusterIPs:
                            description: 'clusterIPs is forbidden: each Service gets
                              its own.'
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                            x-kubernetes-validations:
                            - message: 'remove it: each Service gets its own cluster
                                IP'
                              reason: FieldValueForbidden
                              rule: "false"
                          externalIPs:
                            description: 'externalIPs is forbidden: it would let a
                              tenant capture traffic to any address.'
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                            x-kubernetes-validations:
                            - message: 'remove it: it could capture traffic to any
                                address; pin a pool''s address with addresses.ips'
                              reason: FieldValueForbidden
                              rule: "false"
                          externalName:
                            description: 'externalName is forbidden: such a Service
                              leads to no pod.'
                            type: string
                            x-kubernetes-validations:
                            - message: 'remove it: to publish a name, set advertisedHost'
                              reason: FieldValueForbidden
                              rule: "false"
                          externalTrafficPolicy:
                            description: |-
                              externalTrafficPolicy is Cluster (the default) or Local. Pods see clients' addresses
                              only under Local, which costs a health-check node port per Service.
                            enum:
                            - Cluster
                            - Local
                            type: string
                          healthCheckNodePort:
                            description: 'healthCheckNodePort is forbidden: each Service
                              gets its own.'
                            format: int32
                            type: integer
                            x-kubernetes-validations:
                            - message: 'remove it: each Service gets its own health-check
                                node port'
                              reason: FieldValueForbidden
                              rule: "false"
                          internalTrafficPolicy:
                            description: internalTrafficPolicy is Cluster (the default)
                              or Local, as in a Service.
                            enum:
                            - Cluster
                            - Local
                            type: string
                          ipFamilies:
                            description: ipFamilies lists IPv4, IPv6 or both, in the
                              order in which addresses are published.
                            items:
                              description: |-
                                IPFamily represents the IP Family (IPv4 or IPv6). This type is used
                                to express the family of an IP expressed by a type (e.g. service.spec.ipFamilies).
                              enum:
                              - IPv4
                              - IPv6
                              type: string
                            maxItems: 2
                            type: array
                            x-kubernetes-list-type: atomic
                          ipFamilyPolicy:
                            description: ipFamilyPolicy is SingleStack (the default),
                              PreferDualStack or RequireDualStack.
                            enum:
                            - SingleStack
                            - PreferDualStack
                            - RequireDualStack
                            type: string
                          loadBalancerClass:
                            description: loadBalancerClass defaults to perpod.io/l2
                              for a LoadBalancer. The empty string means no class.
                            type: string
                          loadBalancerIP:
                            description: 'loadBalancerIP is forbidden: use addresses.ips.'
                            type: string
                            x-kubernetes-validations:
                            - message: 'remove it: pin an address with addresses.ips'
                              reason: FieldValueForbidden
                              rule: "false"
                          loadBalancerSourceRanges:
                            description: loadBalancerSourceRanges limits clients to
                              these CIDRs.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          ports:
                            description: ports are the ports of ordinal 0.
                            items:
                              description: TemplatePort is a Service's port without
                                schema defaults.
                              properties:
                                appProtocol:
                                  description: appProtocol hints at the application
                                    protocol, as in a Service.
                                  type: string
                                name:
                                  description: |-
                                    name is needed when there are several ports, and to refer to this one in portRules and overrides.
                                    It is at most 53 characters long, because it becomes part of annotation keys.
                                  maxLength: 53
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                nodePort:
                                  description: nodePort asks for a certain node port.
                                    In the main template it is strided like port,
                                    and so needs a stride.
                                  format: int32
                                  maximum: 65535
                                  minimum: 1
                                  type: integer
                                port:
                                  description: port is the number that clients dial.
                                    In the main template it is required, and is strided.
                                  format: int32
                                  maximum: 65535
                                  minimum: 1
                                  type: integer
                                protocol:
                                  description: protocol is TCP (the default), UDP
                                    or SCTP.
                                  enum:
                                  - TCP
                                  - UDP
                                  - SCTP
                                  type: string
                                targetPort:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: targetPort is the number or name of
                                    the pod's port. It defaults to the template's
                                    port, unstrided.
                                  x-kubernetes-int-or-string: true
                              type: object
                            maxItems: 100
                            type: array
                            x-kubernetes-list-type: atomic
                          publishNotReadyAddresses:
                            description: publishNotReadyAddresses defaults to true,
                              since members must reach each other to become ready.
                            type: boolean
                          selector:
                            additionalProperties:
                              type: string
                            description: 'selector is forbidden: perpod selects each
                              ordinal''s pod.'
                            type: object
                            x-kubernetes-validations:
                            - message: 'remove it: perpod selects each ordinal''s
                                pod'
                              reason: FieldValueForbidden
                              rule: "false"
                          sessionAffinity:
                            description: sessionAffinity is None (the default) or
                              ClientIP, as in a Service.
                            enum:
                            - None
                            - ClientIP
                            type: string
                          sessionAffinityConfig:
                            description: sessionAffinityConfig tunes sessionAffinity,
                              as in a Service.
                            properties:
                              clientIP:
                                description: clientIP contains the configurations
                                  of Client IP based session affinity.
                                properties:
                                  timeoutSeconds:
                                    description: |-
                                      timeoutSeconds specifies the seconds of ClientIP type session sticky time.
                                      The value must be >0 && <=86400(for 1 day) if ServiceAffinity == "ClientIP".
                                      Default value is 10800(for 3 hours).
                                    format: int32
                                    type: integer
                                type: object
                            type: object
                          trafficDistribution:
                            description: trafficDistribution prefers nearby endpoints,
                              as in a Service.
                            type: string
                          type:
                            description: type is LoadBalancer (the default), NodePort
                              or ClusterIP.
                            enum:
                            - LoadBalancer
                            - NodePort
                            - ClusterIP
                            type: string
                        type: object
                    type: object
                type: object
              overrides:
                description: overrides change single ordinals.
                items:
                  description: Override changes the Service of one ordinal.
                  properties:
                    addresses:
                      description: addresses replaces, field by field, what spec.addresses
                        asks for.
                      properties:
                        ips:
                          description: ips pins addresses, at most one per family.
                          items:
                            maxLength: 64
                            type: string
                          maxItems: 2
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        pool:
                          description: pool names the AddressPool to draw from. By
                            default any pool that admits the Service will do.
                          maxLength: 253
                          type: string
                        sharingKey:
                          description: sharingKey lets other Services with the same
                            key and different ports use the same address.
                          maxLength: 253
                          type: string
                      type: object
                    advertisedHost:
                      description: advertisedHost replaces spec.advertisedHost.
                      maxLength: 253
                      type: string
                    ordinal:
                      description: ordinal is the number at the end of the pod's name.
                      format: int32
                      minimum: 0
                      type: integer
                    remove:
                      description: |-
                        remove lists JSON pointers to what this ordinal's Service leaves out of the merged template,
                        such as /metadata/annotations/example.com~1tier. A port goes by its index or name: /spec/ports/metrics.
                      items:
                        maxLength: 512
                        pattern: ^/(metadata|spec)/
                        type: string
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    serviceTemplate:
                      description: serviceTemplate is merged over the main one. Its
                        ports merge by name, and their numbers are final.
                      properties:
                        metadata:
                          description: metadata is the name, labels and annotations
                            of the Service.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: annotations are put on the Service; their
                                values expand placeholders.
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              description: labels are put on the Service; their values
                                expand placeholders.
                              type: object
                            name:
                              description: name is the name of the Service. It must
                                differ between ordinals and expand to at most 63 characters.
                              maxLength: 253
                              type: string
                          type: object
                        spec:
                          description: spec is the spec of the Service.
                          properties:
                            allocateLoadBalancerNodePorts:
                              description: allocateLoadBalancerNodePorts defaults
                                to false for the class perpod.io/l2, which needs no
                                node ports.
                              type: boolean
                            clusterIP:
                              description: 'clusterIP is forbidden: each Service gets
                                its own.'
                              type: string
                              x-kubernetes-validations:
                              - message: 'remove it: each Service gets its own cluster
                                  IP'
                                reason: FieldValueForbidden
                                rule: "false"
                            clusterIPs:
                              description: 'clusterIPs is forbidden: each Service
                                gets its own.'
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                              x-kubernetes-validations:
                              - message: 'remove it: each Service gets its own cluster
                                  IP'
                                reason: FieldValueForbidden
                                rule: "false"
                            externalIPs:
                              description: 'externalIPs is forbidden: it would let
                                a tenant capture traffic to any address.'
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                              x-kubernetes-validations:
                              - message: 'remove it: it could capture traffic to any
                                  address; pin a pool''s address with addresses.ips'
                                reason: FieldValueForbidden
                                rule: "false"
                            externalName:
                              description: 'externalName is forbidden: such a Service
                                leads to no pod.'
                              type: string
                              x-kubernetes-validations:
                              - message: 'remove it: to publish a name, set advertisedHost'
                                reason: FieldValueForbidden
                                rule: "false"
                            externalTrafficPolicy:
                              description: |-
                                externalTrafficPolicy is Cluster (the default) or Local. Pods see clients' addresses
                                only under Local, which costs a health-check node port per Service.
                              enum:
                              - Cluster
                              - Local
                              type: string
                            healthCheckNodePort:
                              description: 'healthCheckNodePort is forbidden: each
                                Service gets its own.'
                              format: int32
                              type: integer
                              x-kubernetes-validations:
                              - message: 'remove it: each Service gets its own health-check
                                  node port'
                                reason: FieldValueForbidden
                                rule: "false"
                            internalTrafficPolicy:
                              description: internalTrafficPolicy is Cluster (the default)
                                or Local, as in a Service.
                              enum:
                              - Cluster
                              - Local
                              type: string
                            ipFamilies:
                              description: ipFamilies lists IPv4, IPv6 or both, in
                                the order in which addresses are published.
                              items:
                                description: |-
                                  IPFamily represents the IP Family (IPv4 or IPv6). This type is used
                                  to express the family of an IP expressed by a type (e.g. service.spec.ipFamilies).
                                enum:
                                - IPv4
                                - IPv6
                                type: string
                              maxItems: 2
                              type: array
                              x-kubernetes-list-type: atomic
                            ipFamilyPolicy:
                              description: ipFamilyPolicy is SingleStack (the default),
                                PreferDualStack or RequireDualStack.
                              enum:
                              - SingleStack
                              - PreferDualStack
                              - RequireDualStack
                              type: string
                            loadBalancerClass:
                              description: loadBalancerClass defaults to perpod.io/l2
                                for a LoadBalancer. The empty string means no class.
                              type: string
                            loadBalancerIP:
                              description: 'loadBalancerIP is forbidden: use addresses.ips.'
                              type: string
                              x-kubernetes-validations:
                              - message: 'remove it: pin an address with addresses.ips'
                                reason: FieldValueForbidden
                                rule: "false"
                            loadBalancerSourceRanges:
                              description: loadBalancerSourceRanges limits clients
                                to these CIDRs.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            ports:
                              description: ports are the ports of ordinal 0.
                              items:
                                description: TemplatePort is a Service's port without
                                  schema defaults.
                                properties:
                                  appProtocol:
                                    description: appProtocol hints at the application
                                      protocol, as in a Service.
                                    type: string
                                  name:
                                    description: |-
                                      name is needed when there are several ports, and to refer to this one in portRules and overrides.
                                      It is at most 53 characters long, because it becomes part of annotation keys.
                                    maxLength: 53
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  nodePort:
                                    description: nodePort asks for a certain node
                                      port. In the main template it is strided like
                                      port, and so needs a stride.
                                    format: int32
                                    maximum: 65535
                                    minimum: 1
                                    type: integer
                                  port:
                                    description: port is the number that clients dial.
                                      In the main template it is required, and is
                                      strided.
                                    format: int32
                                    maximum: 65535
                                    minimum: 1
                                    type: integer
                                  protocol:
                                    description: protocol is TCP (the default), UDP
                                      or SCTP.
                                    enum:
                                    - TCP
                                    - UDP
                                    - SCTP
                                    type: string
                                  targetPort:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: targetPort is the number or name
                                      of the pod's port. It defaults to the template's
                                      port, unstrided.
                                    x-kubernetes-int-or-string: true
                                type: object
                              maxItems: 100
                              type: array
                              x-kubernetes-list-type: atomic
                            publishNotReadyAddresses:
                              description: publishNotReadyAddresses defaults to true,
                                since members must reach each other to become ready.
                              type: boolean
                            selector:
                              additionalProperties:
                                type: string
                              description: 'selector is forbidden: perpod selects
                                each ordinal''s pod.'
                              type: object
                              x-kubernetes-validations:
                              - message: 'remove it: perpod selects each ordinal''s
                                  pod'
                                reason: FieldValueForbidden
                                rule: "false"
                            sessionAffinity:
                              description: sessionAffinity is None (the default) or
                                ClientIP, as in a Service.
                              enum:
                              - None
                              - ClientIP
                              type: string
                            sessionAffinityConfig:
                              description: sessionAffinityConfig tunes sessionAffinity,
                                as in a Service.
                              properties:
                                clientIP:
                                  description: clientIP contains the configurations
                                    of Client IP based session affinity.
                                  properties:
                                    timeoutSeconds:
                                      description: |-
                                        timeoutSeconds specifies the seconds of ClientIP type session sticky time.
                                        The value must be >0 && <=86400(for 1 day) if ServiceAffinity == "ClientIP".
                                        Default value is 10800(for 3 hours).
                                      format: int32
                                      type: integer
                                  type: object
                              type: object
                            trafficDistribution:
                              description: trafficDistribution prefers nearby endpoints,
                                as in a Service.
                              type: string
                            type:
                              description: type is LoadBalancer (the default), NodePort
                                or ClusterIP.
                              enum:
                              - LoadBalancer
                              - NodePort
                              - ClusterIP
                              type: string
                          type: object
                      type: object
                  required:
                  - ordinal
                  type: object
                maxItems: 2000
                type: array
                x-kubernetes-list-map-keys:
                - ordinal
                x-kubernetes-list-type: map
              portRules:
                description: portRules turn single ports of the template into blocks,
                  or give them a stride of their own.
                items:
                  description: PortRule changes how one port of the template is stamped.
                  properties:
                    count:
                      description: |-
                        count makes the port the first of a block of consecutive ports, named <name>-0 and up.
                        Their target ports are consecutive too.
                      format: int32
                      maximum: 10000
                      minimum: 1
                      type: integer
                    name:
                      description: name is that of a port in serviceTemplate.spec.ports.
                      maxLength: 53
                      minLength: 1
                      type: string
                    stride:
                      description: stride is the distance between two ordinals' ports.
                        It defaults to portStride × count.
                      format: int32
                      maximum: 65535
                      minimum: 0
                      type: integer
                    strideTargetPort:
                      description: |-
                        strideTargetPort moves the target port along with the port, for servers
                        that must listen on the very port that they advertise (TURN, RTP).
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              portStride:
                description: |-
                  portStride makes each port `port + ordinal × portStride`; targetPort stays the template's.
                  It defaults to 0, or to 1 when addresses.mode is Shared.
                format: int32
                maximum: 65535
                minimum: 0
                type: integer
              retention:
                description: retention says how long an address outlives its Service.
                properties:
                  whenDeleted:
                    description: |-
                      whenDeleted applies to all addresses, retained ones too, once the PerPodService
                      is gone: Retain or Release (the default).
                    enum:
                    - Retain
                    - Release
                    type: string
                  whenScaled:
                    description: 'whenScaled applies to an ordinal that is no longer
                      wanted: Retain (the default) or Release.'
                    enum:
                    - Retain
                    - Release
                    type: string
                type: object
              serviceTemplate:
                description: serviceTemplate is the Service that each ordinal gets.
                  Its name defaults to $(NAME)-$(ORDINAL).
                properties:
                  metadata:
                    description: metadata is the name, labels and annotations of the
                      Service.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: annotations are put on the Service; their values
                          expand placeholders.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: labels are put on the Service; their values expand
                          placeholders.
                        type: object
                      name:
                        description: name is the name of the Service. It must differ
                          between ordinals and expand to at most 63 characters.
                        maxLength: 253
                        type: string
                    type: object
                  spec:
                    description: spec is the spec of the Service.
                    properties:
                      allocateLoadBalancerNodePorts:
                        description: allocateLoadBalancerNodePorts defaults to false
                          for the class perpod.io/l2, which needs no node ports.
                        type: boolean
                      clusterIP:
                        description: 'clusterIP is forbidden: each Service gets its
                          own.'
                        type: string
                        x-kubernetes-validations:
                        - message: 'remove it: each Service gets its own cluster IP'
                          reason: FieldValueForbidden
                          rule: "false"
                      clusterIPs:
                        description: 'clusterIPs is forbidden: each Service gets its
                          own.'
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: 'remove it: each Service gets its own cluster IP'
                          reason: FieldValueForbidden
                          rule: "false"
                      externalIPs:
                        description: 'externalIPs is forbidden: it would let a tenant
                          capture traffic to any address.'
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: 'remove it: it could capture traffic to any address;
                            pin a pool''s address with addresses.ips'
                          reason: FieldValueForbidden
                          rule: "false"
                      externalName:
                        description: 'externalName is forbidden: such a Service leads
                          to no pod.'
                        type: string
                        x-kubernetes-validations:
                        - message: 'remove it: to publish a name, set advertisedHost'
                          reason: FieldValueForbidden
                          rule: "false"
                      externalTrafficPolicy:
                        description: |-
                          externalTrafficPolicy is Cluster (the default) or Local. Pods see clients' addresses
                          only under Local, which costs a health-check node port per Service.
                        enum:
                        - Cluster
                        - Local
                        type: string
                      healthCheckNodePort:
                        description: 'healthCheckNodePort is forbidden: each Service
                          gets its own.'
                        format: int32
                        type: integer
                        x-kubernetes-validations:
                        - message: 'remove it: each Service gets its own health-check
                            node port'
                          reason: FieldValueForbidden
                          rule: "false"
                      internalTrafficPolicy:
                        description: internalTrafficPolicy is Cluster (the default)
                          or Local, as in a Service.
                        enum:
                        - Cluster
                        - Local
                        type: string
                      ipFamilies:
                        description: ipFamilies lists IPv4, IPv6 or both, in the order
                          in which addresses are published.
                        items:
                          description: |-
                            IPFamily represents the IP Family (IPv4 or IPv6). This type is used
                            to express the family of an IP expressed by a type (e.g. service.spec.ipFamilies).
                          enum:
                          - IPv4
                          - IPv6
                          type: string
                        maxItems: 2
                        type: array
                        x-kubernetes-list-type: atomic
                      ipFamilyPolicy:
                        description: ipFamilyPolicy is SingleStack (the default),
                          PreferDualStack or RequireDualStack.
                        enum:
                        - SingleStack
                        - PreferDualStack
                        - RequireDualStack
                        type: string
                      loadBalancerClass:
                        description: loadBalancerClass defaults to perpod.io/l2 for
                          a LoadBalancer. The empty string means no class.
                        type: string
                      loadBalancerIP:
                        description: 'loadBalancerIP is forbidden: use addresses.ips.'
                        type: string
                        x-kubernetes-validations:
                        - message: 'remove it: pin an address with addresses.ips'
                          reason: FieldValueForbidden
                          rule: "false"
                      loadBalancerSourceRanges:
                        description: loadBalancerSourceRanges limits clients to these
                          CIDRs.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      ports:
                        description: ports are the ports of ordinal 0.
                        items:
                          description: TemplatePort is a Service's port without schema
                            defaults.
                          properties:
                            appProtocol:
                              description: appProtocol hints at the application protocol,
                                as in a Service.
                              type: string
                            name:
                              description: |-
                                name is needed when there are several ports, and to refer to this one in portRules and overrides.
                                It is at most 53 characters long, because it becomes part of annotation keys.
                              maxLength: 53
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            nodePort:
                              description: nodePort asks for a certain node port.
                                In the main template it is strided like port, and
                                so needs a stride.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            port:
                              description: port is the number that clients dial. In
                                the main template it is required, and is strided.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            protocol:
                              description: protocol is TCP (the default), UDP or SCTP.
                              enum:
                              - TCP
                              - UDP
                              - SCTP
                              type: string
                            targetPort:
                              anyOf:
                              - type: integer
                              - type: string
                              description: targetPort is the number or name of the
                                pod's port. It defaults to the template's port, unstrided.
                              x-kubernetes-int-or-string: true
                          type: object
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      publishNotReadyAddresses:
                        description: publishNotReadyAddresses defaults to true, since
                          members must reach each other to become ready.
                        type: boolean
                      selector:
                        additionalProperties:
                          type: string
                        description: 'selector is forbidden: perpod selects each ordinal''s
                          pod.'
                        type: object
                        x-kubernetes-validations:
                        - message: 'remove it: perpod selects each ordinal''s pod'
                          reason: FieldValueForbidden
                          rule: "false"
                      sessionAffinity:
                        description: sessionAffinity is None (the default) or ClientIP,
                          as in a Service.
                        enum:
                        - None
                        - ClientIP
                        type: string
                      sessionAffinityConfig:
                        description: sessionAffinityConfig tunes sessionAffinity,
                          as in a Service.
                        properties:
                          clientIP:
                            description: clientIP contains the configurations of Client
                              IP based session affinity.
                            properties:
                              timeoutSeconds:
                                description: |-
                                  timeoutSeconds specifies the seconds of ClientIP type session sticky time.
                                  The value must be >0 && <=86400(for 1 day) if ServiceAffinity == "ClientIP".
                                  Default value is 10800(for 3 hours).
                                format: int32
                                type: integer
                            type: object
                        type: object
                      trafficDistribution:
                        description: trafficDistribution prefers nearby endpoints,
                          as in a Service.
                        type: string
                      type:
                        description: type is LoadBalancer (the default), NodePort
                          or ClusterIP.
                        enum:
                        - LoadBalancer
                        - NodePort
                        - ClusterIP
                        type: string
                    type: object
                type: object
              statefulSetName:
                description: |-
                  statefulSetName binds a StatefulSet that cannot be annotated with perpod.io/services.
                  It wins over annotations and cannot change.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - serviceTemplate
            type: object
            x-kubernetes-validations:
            - fieldPath: .statefulSetName
              message: 'cannot change: create another PerPodService to bind another
                StatefulSet'
              rule: has(self.statefulSetName) == has(oldSelf.statefulSetName) && (!has(self.statefulSetName)
                || self.statefulSetName == oldSelf.statefulSetName)
            - fieldPath: .serviceTemplate.spec.ports
              message: list at least one port
              rule: has(self.serviceTemplate.spec) && has(self.serviceTemplate.spec.ports)
                && size(self.serviceTemplate.spec.ports) > 0
            - fieldPath: .serviceTemplate.spec.ports
              message: give every port a number in its field port
              rule: '!has(self.serviceTemplate.spec) || !has(self.serviceTemplate.spec.ports)
                || self.serviceTemplate.spec.ports.all(p, has(p.port))'
            - fieldPath: .serviceTemplate.spec.ports
              message: give each port a name of its own
              rule: '!has(self.serviceTemplate.spec) || !has(self.serviceTemplate.spec.ports)
                || size(self.serviceTemplate.spec.ports) == 1 || self.serviceTemplate.spec.ports.all(p,
                has(p.name) && self.serviceTemplate.spec.ports.exists_one(q, has(q.name)
                && q.name == p.name))'
            - fieldPath: .portRules
              message: each rule must name a port of serviceTemplate.spec.ports
              rule: '!has(self.portRules) || !has(self.serviceTemplate.spec) || !has(self.serviceTemplate.spec.ports)
                || self.portRules.all(r, self.serviceTemplate.spec.ports.exists(p,
                has(p.name) && p.name == r.name))'
            - fieldPath: .addresses.ips
              message: 'needs addresses.mode Shared: pin one ordinal''s address in
                overrides instead'
              rule: '!has(self.addresses) || !has(self.addresses.ips) || (has(self.addresses.mode)
                && self.addresses.mode == ''Shared'')'
            - fieldPath: .overrides
              message: 'remove their addresses: in Shared mode all ordinals have the
                one address of spec.addresses'
              rule: '!has(self.addresses) || !has(self.addresses.mode) || self.addresses.mode
                != ''Shared'' || !has(self.overrides) || self.overrides.all(o, !has(o.addresses))'
            - fieldPath: .bootstrap.addresses
              message: 'remove it: in Shared mode the bootstrap is on the address
                of spec.addresses'
              rule: '!has(self.addresses) || !has(self.addresses.mode) || self.addresses.mode
                != ''Shared'' || !has(self.bootstrap) || !has(self.bootstrap.addresses)'
            - fieldPath: .serviceTemplate.metadata.name
              message: 'must differ between ordinals: put $(ORDINAL) or $(POD_NAME)
                in it'
              rule: '!has(self.serviceTemplate.metadata) || !has(self.serviceTemplate.metadata.name)
                || self.serviceTemplate.metadata.name.contains(''$(ORDINAL)'') ||
                self.serviceTemplate.metadata.name.contains(''$(POD_NAME)'')'
            - fieldPath: .serviceTemplate.metadata.name
              message: 'has an unknown placeholder: use $(ORDINAL), $(POD_NAME), $(NAME),
                $(NAMESPACE) or $(STATEFULSET)'
              rule: '!has(self.serviceTemplate.metadata) || !has(self.serviceTemplate.metadata.name)
                || self.serviceTemplate.metadata.name.matches(''^([^$]|[$][(](ORDINAL|POD_NAME|NAME|NAMESPACE|STATEFULSET)[)])*$'')'
            - fieldPath: .advertisedHost
              message: 'has an unknown placeholder: use $(ORDINAL), $(POD_NAME), $(NAME),
                $(NAMESPACE) or $(STATEFULSET)'
              rule: '!has(self.advertisedHost) || self.advertisedHost.matches(''^([^$]|[$][(](ORDINAL|POD_NAME|NAME|NAMESPACE|STATEFULSET)[)])*$'')'
            - fieldPath: .serviceTemplate.spec.ports
              message: 'a nodePort would be the same for all ordinals: set portStride,
                or give each ordinal its nodePort in overrides'
              rule: '!has(self.serviceTemplate.spec) || !has(self.serviceTemplate.spec.ports)
                || self.serviceTemplate.spec.ports.all(p, !has(p.nodePort)) || has(self.portRules)
                || (has(self.portStride) ? self.portStride > 0 : has(self.addresses)
                && has(self.addresses.mode) && self.addresses.mode == ''Shared'')'
          status:
            default:
              observedGeneration: -1
            description: status lists each ordinal's address.
            properties:
              assigned:
                description: assigned is how many of those have their Service and
                  address.
                format: int32
                type: integer
              bootstrap:
                description: bootstrap is the address of the Service over all ready
                  pods.
                properties:
                  announcedBy:
                    description: announcedBy names the node that answers for the first
                      address.
                    type: string
                  endpoint:
                    description: endpoint is the host with the first port.
                    type: string
                  host:
                    description: host is the name or address that clients dial.
                    type: string
                  ips:
                    description: ips are its addresses, in the order of its ipFamilies.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  message:
                    description: message explains the reason.
                    type: string
                  reason:
                    description: reason is one word for what stands between clients
                      and this Service; empty when nothing does.
                    type: string
                  service:
                    description: service names the Service.
                    type: string
                type: object
              conditions:
                description: conditions are Ready, Announced and PodsCurrent.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              members:
                description: members lists the wanted ordinals, and those whose pod
                  has yet to stop.
                items:
                  description: Member is one ordinal and its address.
                  properties:
                    announcedBy:
                      description: announcedBy names the node that answers for the
                        first address.
                      type: string
                    endpoint:
                      description: endpoint is the host with the first port.
                      type: string
                    host:
                      description: host is the name or address that clients dial.
                      type: string
                    ips:
                      description: ips are its addresses, in the order of its ipFamilies.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    message:
                      description: message explains the reason.
                      type: string
                    ordinal:
                      description: ordinal is the number at the end of the pod's name.
                      format: int32
                      type: integer
                    pod:
                      description: pod names the pod.
                      type: string
                    reason:
                      description: reason is one word for what stands between clients
                        and this Service; empty when nothing does.
                      type: string
                    service:
                      description: service names the Service.
                      type: string
                  required:
                  - ordinal
                  - pod
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes; -1 before the first.
                format: int64
                type: integer
              replicas:
                description: replicas is the number of ordinals that the StatefulSet
                  wants.
                format: int32
                type: integer
              statefulSet:
                description: statefulSet names the bound StatefulSet.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name becomes a label value: shorten it to 63 characters
            or fewer'
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-controller
  namespace: perpod-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-controller
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - services/status
  verbs:
  - patch
- apiGroups:
  - apps
  resources:
  - statefulsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - perpod.io
  resources:
  - addressallocations
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - perpod.io
  resources:
  - addresspools
  - nodeannouncements
  verbs:
  - list
  - watch
- apiGroups:
  - perpod.io
  resources:
  - addresspools/status
  verbs:
  - patch
- apiGroups:
  - perpod.io
  resources:
  - perpodservices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - perpod.io
  resources:
  - perpodservices/status
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-controller
  namespace: perpod-system
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - perpod-liveness-key
  resources:
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - perpod-controller
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: perpod-controller
subjects:
- kind: ServiceAccount
  name: perpod-controller
  namespace: perpod-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-controller
  namespace: perpod-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: perpod-controller
subjects:
- kind: ServiceAccount
  name: perpod-controller
  namespace: perpod-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-speaker
  namespace: perpod-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-speaker
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - perpod.io
  resources:
  - addressallocations
  verbs:
  - list
  - watch
- apiGroups:
  - perpod.io
  resources:
  - nodeannouncements
  verbs:
  - create
  - get
  - list
  - update
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-speaker
  namespace: perpod-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - perpod-liveness-key
  resources:
  - secrets
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-speaker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: perpod-speaker
subjects:
- kind: ServiceAccount
  name: perpod-speaker
  namespace: perpod-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-speaker
  namespace: perpod-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: perpod-speaker
subjects:
- kind: ServiceAccount
  name: perpod-speaker
  namespace: perpod-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-controller
spec:
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:perpod-system:perpod-controller'
    name: from-the-controller
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - configmaps
  validations:
  - expression: request.resource.resource != 'pods' || ['containers', 'initContainers'].all(list,
      !(list in dyn(object).spec) || dyn(object).spec[list].map(c, c.image) == dyn(oldObject).spec[list].map(c,
      c.image))
    message: perpod's controller may not change a pod's images
  - expression: 'request.resource.resource != ''configmaps'' || (request.operation
      == ''DELETE'' ? oldObject : object).metadata.name.endsWith(''-addresses'')'
    message: perpod's controller may write only ConfigMaps whose names end in -addresses
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-controller
spec:
  policyName: perpod-controller
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-speaker
spec:
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:perpod-system:perpod-speaker'
      && has(request.userInfo.extra) && 'authentication.kubernetes.io/node-name' in
      request.userInfo.extra
    name: from-a-speakers-pod
  matchConstraints:
    resourceRules:
    - apiGroups:
      - perpod.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - nodeannouncements
  validations:
  - expression: object.metadata.name in request.userInfo.extra['authentication.kubernetes.io/node-name']
    message: a speaker may write only its own node's NodeAnnouncement
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: perpod
  name: perpod-speaker
spec:
  policyName: perpod-speaker
  validationActions:
  - Deny
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: perpod
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: perpod-view
rules:
- apiGroups:
  - perpod.io
  resources:
  - perpodservices
  - perpodservices/status
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: perpod
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: perpod-edit
rules:
- apiGroups:
  - perpod.io
  resources:
  - perpodservices
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: perpod
  name: perpod-controller
  namespace: perpod-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/name: perpod
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: perpod
    spec:
      containers:
      - args:
        - controller
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: localhost/perpod:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
        name: controller
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          requests:
            cpu: 50m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: perpod-controller
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: controller
            app.kubernetes.io/name: perpod
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: perpod
  name: perpod-controller
  namespace: perpod-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/name: perpod
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/component: speaker
    app.kubernetes.io/name: perpod
  name: perpod-speaker
  namespace: perpod-system
spec:
  minReadySeconds: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: speaker
      app.kubernetes.io/name: perpod
  template:
    metadata:
      labels:
        app.kubernetes.io/component: speaker
        app.kubernetes.io/name: perpod
    spec:
      containers:
      - args:
        - speaker
        - --node-name=$(NODE_NAME)
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: localhost/perpod:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
        name: speaker
        ports:
        - containerPort: 7572
          name: metrics
        - containerPort: 7573
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 1
          timeoutSeconds: 2
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add:
            - NET_RAW
            - NET_ADMIN
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      hostNetwork: true
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: perpod-speaker
      tolerations:
      - operator: Exists
  updateStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
