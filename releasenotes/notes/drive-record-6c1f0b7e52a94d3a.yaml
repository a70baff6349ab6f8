---
features:
  - |
    The record of a one-time-use NVMe drive has its model, firmware revision
    and wear, and every record says whether the device is erased and verified.
  - |
    A drive whose firmware changed while a server had it is erased and then
    quarantined. That includes an image in another slot, or one that is staged
    for the next reset.
  - |
    A clean drive that has been written to is dirty again. The cleaner compares
    its write counters after each reboot of the host, and every
    ``[outfitter] drive_check_interval`` seconds. A drive that is found written
    to three times between two uses is quarantined.
upgrade:
  - |
    Once the cleaner has read a drive's write counters, no server gets that
    drive after a reboot of the host until the cleaner has compared them. Have
    ``outfitter-device-cleaner`` start at boot, and install nvme-cli even if no
    profile has the ``nvme`` cleaner. If you stop using the cleaner, ``release``
    each drive that waits for it.
  - |
    When the cleaner starts, each available drive on ``vfio-pci`` that a
    profile matches is withheld once, for a few seconds, and bound to ``nvme``
    so that its firmware and counters can be read.
  - |
    After you update the firmware of an idle drive, run
    ``outfitter-device-cleaner --once``. If a server gets the drive before the
    host has noticed the update, the drive is quarantined after that server.
