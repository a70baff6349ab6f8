---
features:
  - |
    A server with the property ``outfitter:udev_rules=true`` gets udev rules
    for its device tags at each power-on. A guest with systemd 256 or later
    then has ``/dev/disk/by-tag/TAG`` and ``tag-TAG`` with nothing installed.
    An image, a flavor or ``[outfitter] udev_rules`` can ask for this too.
  - |
    ``outfitter-udev-packages`` builds the guest tool as a ``.deb`` and an
    ``.rpm``. Their initramfs hooks let a server with udev rules boot with
    ``root=/dev/disk/by-tag/TAG``. The tool can also give Azimuth's names.
  - |
    A volume with the property ``outfitter:tag``, or a port with the tag
    ``outfitter:tag=NAME``, gets that device tag when a request gives none.
    ``openstack server device set`` and ``unset`` also find a device by its
    present tag, or by its volume's or port's name. A change of tag is an
    instance action.
upgrade:
  - |
    The guest tool is now ``/usr/bin/outfitter-udev``. ``install`` replaces a
    copy in ``/usr/local/bin`` with a link to it.
  - |
    Upgrade the guest tool in guests that have a volume with
    ``device_type=lun`` on the same controller as a tagged disk with no serial.
    An earlier tool may give that disk no link.
fixes:
  - |
    The guest tool finds a NIC under an Open vSwitch bridge, an InfiniBand NIC
    and a multipath disk. A LUN no longer takes other disks' links away. A
    guest that is not x86 can say that it is on OpenStack. A ``bootcmd`` in the
    same user data no longer drops the installer.
  - |
    ``outfitter-udev install --root`` no longer follows a link out of the
    image, and gives its files SELinux labels.
  - |
    Untagged NICs are attached side by side again, as in stock Nova.
