---
prelude: |
  Outfitter now runs on OpenStack 2025.1 to 2026.2, and has recipes for
  Kolla-Ansible and OpenStack-Ansible. Its main additions are:

  * ``openstack outfitter service list``, which shows a host that was missed.
  * An audit trail, notifications and metrics for one-time-use devices, and
    checks of each drive's firmware and write counters.
  * ``openstack flavor explain`` and ``capacity``, and a linter of flavor files.
  * Device names in a guest with nothing installed, and locked user data.
  * Checks of a deploy template against the node's BIOS, and a list of drift.

  To upgrade from the first release, follow the manual's page "Upgrading", and
  mind these in particular. The upgrade notes below have the rest.

  #. Accept TCP port 16925 on ``tap-meta`` in each compute host's firewall.
  #. Review Redfish RAID templates: ``delete_existing`` now deletes volumes.
  #. Set ``[outfitter] unrequested_templates = warn`` in Ironic until you have
     checked the nodes.
  #. Run ``outfitter-ironic-dbsync upgrade`` and ``outfitter-nova-dbsync upgrade``.
  #. Upgrade Nova's APIs before the compute hosts. On each host, stop the
     cleaner first, and copy the ledger if you may go back.
  #. Read the security notes, some of which ask you to change secrets.
features:
  - |
    ``deploy/kolla`` and ``deploy/openstack-ansible`` turn each feature on and
    off with one variable, and run the device cleaner and the metadata proxy.
  - |
    ``openstack outfitter service list`` shows Outfitter's version and features
    in each compute service, device cleaner, Open vSwitch agent and Ironic
    conductor. With ``--check`` it fails if one was missed, is outdated, is
    down or cannot be asked.
  - |
    ``outfitter-status upgrade check --expect FEATURE`` fails if that feature
    is off or half enabled.
upgrade:
  - |
    With ``log_dir``, ``outfitter-nova-compute`` logs to ``nova-compute.log``,
    and it uses that name in syslog and the journal. Change any log shipping or
    rotation that you had pointed at ``outfitter-nova-compute.log``.
  - |
    Outfitter needs ``pycdlib`` wherever it is installed, so that a deployment
    tool that installs no extras gets it. pip installs it; add it if you build
    your own packages.
  - |
    ``outfitter-device-cleaner --once`` exits with 1 while any of the host's
    devices stays dirty, and says why. It used to pass over one that waited for
    another try, a profile or an operator. Clean, release or retire such a
    device if a script needs the status 0.
fixes:
  - |
    Nova's metadata API no longer crashes if its paste section has both
    upstream's ``paste.app_factory`` and Outfitter's ``use``. The status check
    also recognizes a section that names Outfitter's factory, or leads to it
    through another section or file. It no longer trusts
    ``[wsgi] api_paste_config``, which Nova's WSGI applications ignore.
  - |
    The devstack plugin lets guests reach the metadata proxy through the
    host's firewall, and gives the proxy enough open files.
