---
features:
  - |
    ``openstack otu device history`` lists each use of a one-time-use device in
    the whole cloud, and whether the device was erased afterwards. It takes
    ``--project``, ``--server``, ``--serial``, ``--host``, ``--since`` and
    ``--until``, and warns of hosts that have not been heard from. It reads an
    audit trail in Nova's API database, which outlasts the hosts.
  - |
    ``[outfitter] history_retention_days`` limits how long the audit trail and
    each host's ledger keep the history. By default they keep it for ever.
upgrade:
  - |
    Run ``outfitter-nova-dbsync upgrade`` once, with the configuration of Nova's
    API, to add the tables of the audit trail. Until then everything else works,
    and the hosts keep their events. Each host also sends the history that the
    previous release stored.
  - |
    ``outfitter-nova-compute`` now calls the compute API, with the credentials
    in its ``[placement]`` section. Let the compute hosts reach that API's
    internal endpoint, and check that this user has the ``service`` or the
    ``admin`` role. ``[outfitter_audit]`` can name other credentials or another
    endpoint.
