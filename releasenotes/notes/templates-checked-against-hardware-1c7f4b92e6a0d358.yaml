---
features:
  - |
    A deploy's BIOS settings are checked against the node's attribute registry,
    and its arguments by the driver's own checks, before the machine boots.
  - |
    ``openstack baremetal deploy drift list`` shows the BIOS settings and
    templates that have changed since each active node was deployed.
  - |
    ``plan show`` takes ``--image``, ``template list --long`` shows aliases,
    and ``template enable --with-aliases`` gives them to the nodes.
upgrade:
  - |
    More templates now fail a node's validation: one with a BIOS setting that
    the registry refuses, a step that would destroy the image, or two RAID
    layouts that may use the same disks. Nova cannot use such a node. Set
    ``[outfitter] unrequested_templates = warn`` for the upgrade, and remove it
    once ``template enable --dry-run`` lists no such node.
  - |
    ``--steps`` refuses a BIOS value that YAML would change, such as an
    unquoted ``Off``. Quote it, or write ``false``.
fixes:
  - |
    A deploy that is refused as it starts keeps the record of the node's last
    deploy, and leaves an ``autodetect`` node on that interface.
  - |
    A busy database is tried again. If it stays busy, the deploy fails, and the
    node no longer stays in ``deploying``.
  - |
    Planning takes time in proportion to the number of steps, and reports each
    clash once.
