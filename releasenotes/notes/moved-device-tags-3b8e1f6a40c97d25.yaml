---
fixes:
  - |
    A device tag that has moved to another disk no longer leads to the old one
    at the guest's next boot. It leads to the new disk, or nowhere until the
    metadata service has answered. ``outfitter-udev`` reads the tags again at
    shutdown, and the compute host confirms them in the guest's SMBIOS table at
    every power-on. A soft reboot now renews the config drive too.
  - |
    A server's stored device inventory, and the guest tool's ``document.json``,
    keep keys that a later release has added.
upgrade:
  - |
    Upgrade ``outfitter-udev`` in guests and images. The earlier tool keeps
    working, but learns of a moved tag at boot only from a renewed config drive.
    Run ``outfitter-udev install --root`` on each image. For an existing guest,
    copy ``/usr/bin/outfitter-udev`` from such an image into it, and run
    that copy as root with ``install``. The output of ``openstack server device
    cloud-config`` has grown, but stays under half of Nova's limit on user data.
  - |
    x86 guests get two SMBIOS OEM strings at their next power-on. If a server's
    tag was moved before the upgrade and it has run ever since, reboot it
    through the API, or run ``outfitter-udev refresh`` in it.
  - |
    After the tag of a running server's disk is changed or removed, or a tagged
    volume is detached, the compute host turns the guest's next reboot from
    inside, or its next reset, into a hard reboot. It is listed among the
    server's actions, with no user, and sends the usual notifications. An open
    console is disconnected, and the console log starts anew.
  - |
    A tag that was moved while its server was stopped has no link until the
    network is up, unless the server has a config drive that is renewed. Before
    such a move, give the tag's ``fstab`` line ``_netdev`` or ``nofail``.
