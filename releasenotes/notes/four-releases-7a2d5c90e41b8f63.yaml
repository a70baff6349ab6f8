---
features:
  - |
    Outfitter runs on OpenStack 2025.1, 2025.2, 2026.1 and 2026.2, and stays on
    during an upgrade from one to another. One-time-use devices need 2025.2.
    Before 2026.1, start Ironic's API as ``outfitter-ironic-api``, or from the
    WSGI module ``ironic_plugin.wsgi``.
  - |
    ``[outfitter] allow_unknown_release`` lets a service of another release
    start, with a warning, if it has all that Outfitter relies on.
    ``outfitter-contracts`` checks that for any version or checkout, and
    ``outfitter-status`` for each feature that is on.
upgrade:
  - |
    The extras no longer hold a service to one major version. Give pip your
    release's upper constraints, and a version for the service if it is not
    installed yet.
fixes:
  - |
    ``openstack baremetal deploy plan show`` and the options for deploy
    templates negotiate Ironic's API version, and so work with an older or a
    pinned Ironic. ``baremetal deploy template show`` warns if it cannot read
    the aliases.
  - |
    With a python-openstackclient that is too old for Outfitter, upstream's
    commands such as ``flavor set`` work as they do without it.
