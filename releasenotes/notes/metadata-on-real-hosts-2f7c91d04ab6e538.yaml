---
features:
  - |
    ``outfitter-metadata-proxy`` runs the metadata proxy in a unit or container
    of its own, with ``[outfitter] metadata_proxy_service = true``.
  - |
    ``[outfitter] metadata_hop_limit`` keeps containers behind a guest's NAT
    from its metadata.
  - |
    The server property ``outfitter:user_data=locked`` makes Outfitter's
    metadata application refuse the server's user data.
  - |
    Distributed metadata works with the ``iptables_hybrid`` firewall, honours
    ``[metadata_haproxy]``, follows changes of Nova's name, and checks the
    health of its addresses.
upgrade:
  - |
    The metadata proxy now listens on port 16925 of ``tap-meta``, so that a web
    server can have port 80. **If a host's firewall accepts only port 80 there,
    accept 16925 before you restart the agent**, or set
    ``[METADATA] host_proxy_listen_port = 80``. At that restart the proxy is
    replaced, and new connections wait for a few seconds.
  - |
    HAProxy now needs a limit of 17,000 open files. It raises its own limit
    unless a container forbids that.
  - |
    ``[outfitter] metadata_connections_per_guest`` and
    ``[metadata_rate_limiting]`` now count for each port, and not for each
    instance. ``[outfitter] metadata_connections_per_project`` is new.
security:
  - |
    A project could use up the metadata proxy's connections, and evade its rate
    limits, by giving its ports different values of ``device_id``.
  - |
    A second HAProxy could bind the metadata proxy's address, and answer a share
    of the requests from its own map.
fixes:
  - |
    The Open vSwitch agent no longer stops if Nova's name does not resolve, or
    if the metadata proxy's port is taken.
  - |
    ``meta_data.json`` is served from Nova's cache while a database is down.
