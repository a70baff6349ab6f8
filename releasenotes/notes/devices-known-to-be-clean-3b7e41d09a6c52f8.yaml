---
features:
  - |
    ``openstack otu device clean`` and ``release`` take ``--new`` in place of a
    device, and act on all of a host's new devices. ``list --new`` shows them.
    These need Outfitter API 1.5, and an upgraded host.
upgrade:
  - |
    ``[outfitter] quarantine_new_devices`` defaults to true, and also covers a
    device that has been unplugged or out of ``[pci] device_spec``. Devices
    that the ledger has keep their states. After you add or move hardware, run
    ``openstack otu device clean HOST --new`` or ``release HOST --new``.
  - |
    Stop ``outfitter-device-cleaner`` while you upgrade a compute host, and
    start it after the compute service. The earlier release cannot read the
    ledger once this one has written to it.
  - |
    A clean one-time-use device that shows no serial is cleaned again after a
    reboot of its host, and at the first start of this release, if a device of
    its model that shows none is in use, dirty or not flagged. Give such
    devices a cleaning profile, or they wait for you.
  - |
    A device that two cleaning profiles match is no longer cleaned by the one
    that names its address. Run ``outfitter-device-cleaner --dry-run``, and
    change the profiles that it names.
  - |
    A storage device whose only cleaner is ``pci-reset`` is quarantined, and so
    is an NVMe drive that its ``command`` leaves unerased. An available NVMe
    drive whose last clean was only ``pci-reset`` becomes dirty at the upgrade.
    If a ``command`` that erases nothing has returned drives, ``openstack otu
    device clean`` them with a corrected profile.
  - |
    A server that gets a virtual function of a flagged physical function now
    has the whole card, which is cleaned afterwards. Remove ``one_time_use``
    from a card whose virtual functions several servers are to share.
  - |
    On a libvirt host with one-time-use devices, ``outfitter-nova-compute``
    does not start unless ``compute_driver`` is ``outfitter.LibvirtDriver``.
security:
  - |
    A used one-time-use device is no longer offered after it is carried to
    another host or back, after its host is renamed or reinstalled, after its
    ledger is lost or restored, when it was used before it was flagged, or when
    it has changed places with a clean card. The two ports of a drive are not
    given to two servers, and a guest is not resumed on another's card.
  - |
    No process that a cleaner's program started outlives the clean.
fixes:
  - |
    The serial of an NVMe controller is not read while the controller is being
    reset, when it would be taken for another drive's.
  - |
    A resource class that ``provider.yaml`` adds to a PCI provider is neither
    read nor reserved as if it were the device's.
