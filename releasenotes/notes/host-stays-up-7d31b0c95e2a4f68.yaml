---
fixes:
  - |
    Only damage to the ledger of one-time-use devices stops the compute
    service, and only after it has been confirmed. During a passing fault, such
    as too many open files, a failed read, a full disk or a lock that stays
    taken, these devices are withheld and the rest of the host works. That
    holds when the service starts, too. Meanwhile the list shows the host as
    ``unknown``, and the other commands answer
    ``outfitter.otu_device.host_not_ready``.
  - |
    A damaged entry in a device's history is logged and skipped. It no longer
    counts as damage to the ledger, or holds up the entries after it.
  - |
    A device that is in use without a claim no longer makes the compute service
    dump the XML of every guest every two seconds, and neither does a delete.
    A claim reads only the records and the sysfs attributes of the devices that
    it takes.
upgrade:
  - |
    A ledger that cannot be made or opened, as with a wrong owner of
    ``[outfitter] device_ledger_path``, no longer keeps the compute service
    from starting. The service logs an error, and withholds all of the host's
    PCI devices until it can read the ledger.
