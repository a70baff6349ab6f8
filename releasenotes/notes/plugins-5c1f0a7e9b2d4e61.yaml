---
features:
  - |
    The Open vSwitch agent extension ``distributed_metadata`` serves each
    guest's metadata from its own host, over IPv4 and IPv6.
  - |
    Nova refuses a device tag that another NIC, or another disk, of the server
    has. Outfitter API 1.1 and ``openstack server device`` list a server's
    devices and change their tags. The metadata has the addresses that the
    guest sees, and ``outfitter-udev`` names the devices inside the guest.
  - |
    ``os-extra_specs`` takes ``?validation=strict|permissive|off``, and
    ``openstack flavor create`` and ``set`` take ``--validation``. Outfitter API
    1.3, ``openstack flavor validate`` and ``openstack extra spec`` audit flavors
    and describe extra specs, as do a Sphinx extension and ``outfitter-metadefs``.
  - |
    ``outfitter-nova-compute`` keeps a ledger of one-time-use devices, and never
    gives out a dirty one. ``outfitter-device-cleaner`` erases and returns them.
    Outfitter API 1.2 and ``openstack otu device`` show and manage them.
  - |
    Ironic has ``/v1/deploy-templates``, with repeated steps and aliases. Its
    conductor merges and validates templates, and fixes them as a deploy starts.
    Outfitter API 1.4 and ``openstack baremetal deploy plan show`` give the plan.
    Run ``outfitter-ironic-dbsync upgrade`` first.
  - |
    ``outfitter-status upgrade check`` says which features are off, on or half
    enabled on a host. ``enable_plugin outfitter`` enables them in devstack.
  - |
    ``outfitter-sandbox`` runs a real, disposable cloud with all of these on.
