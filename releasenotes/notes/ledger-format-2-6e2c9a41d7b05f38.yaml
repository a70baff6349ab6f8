---
features:
  - |
    From Outfitter API 1.5, a one-time-use device and each entry of its history
    have a stable ``reason_code`` beside their ``reason``. So does version 1.1
    of the ``DeviceCleanPayload`` notification.
upgrade:
  - |
    ``outfitter-nova-compute`` upgrades its ledger of one-time-use devices to
    format 2 when it starts, with the whole history. The earlier release cannot
    read that format, so copy ``[outfitter] device_ledger_path`` first if you
    may go back. A cleaner of this release waits until the ledger is upgraded.
    A cleaner of the earlier release exits and says that the ledger cannot be
    read: restart it, and do not move the ledger away. A clean that it was
    running is started again.
  - |
    Most ``reason`` sentences of one-time-use devices are reworded, including
    those in the history. A program that matches them should read
    ``reason_code`` instead.
security:
  - |
    When a program of the ``command`` cleaner fails, its first argument is no
    longer written to the log, the ledger and the notification, unless that
    argument is the path of a file. If a ``command`` has a secret there and has
    ever failed, change the secret.
