---
features:
  - |
    ``outfitter-nova-compute`` sends the versioned notification
    ``otu_device.update`` for every change of a one-time-use device, an
    operator's included. Version 1.1 of the cleaner's ``DeviceCleanPayload``
    also has ``id``, ``erased``, ``verified`` and ``uncovered_bytes``.
  - |
    ``outfitter-device-cleaner`` serves Prometheus metrics if
    ``[outfitter] metrics_listen_port`` is set. The manual has alert rules.
upgrade:
  - |
    A compute host with versioned notifications on sends five more of them for
    each use of a one-time-use device. A listener that takes every event type
    that begins with ``otu_device.`` now gets a second kind of payload.
  - |
    The ``nova`` extra needs ``prometheus-client``.
fixes:
  - |
    The notification of a clean is no longer lost when the message queue
    refuses it, or when ``[oslo_messaging_notifications] retry`` runs out.
    ``outfitter-device-cleaner --once`` no longer waits for ever for a message
    queue that cannot be reached.
  - |
    The cleaner keeps running while its ledger is busy or has a passing fault.
