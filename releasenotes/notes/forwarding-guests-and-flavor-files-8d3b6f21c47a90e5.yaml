---
security:
  - |
    A guest that routed or bridged for a client, on a port with an allowed
    address pair or without port security, let that client read the guest's
    metadata and user data. Such a client now gets no answer. Restart the Open
    vSwitch agent on each host to apply this, and replace any secret that was
    in the user data of such a guest.
upgrade:
  - |
    Metadata replies to any address but one of the port's fixed IPs have a hop
    limit of 1. A client behind a guest that is meant to read the guest's
    metadata needs NAT to a fixed IP, or a proxy in the guest.
  - |
    Those replies are also sent to the port's own MAC address. A guest that
    replaces its NIC's MAC address with that of an allowed address pair is
    served on that NIC only at the port's fixed IPs, so a bond whose address
    comes from another port is not. Keep the port's MAC address on the NIC, and
    put a virtual MAC on a macvlan interface.
  - |
    ``openstack flavor validate --file`` may fail on a file that it used to
    pass. Correct the extra specs that it names. If it stops at a script, or at
    a file that is not YAML until it is rendered, check the rendered file, or
    the flavors in the cloud with ``--all``.
fixes:
  - |
    ``openstack flavor validate --file`` checks extra specs that are given once
    for several flavors, in named sets, as lists of names and values, or outside
    any flavor. It follows a reference to a variable of the same file.
  - |
    A flavor gets advice if Nova would ignore its ``hw:numa_cpus.N`` or
    ``hw:numa_mem.N``, as when its nodes are numbered from 1.
  - |
    The Open vSwitch agent keeps fields that it does not know in a port's
    metadata record.
