#!/bin/sh
# Names the disks by their tags, before the root file system is looked for.
[ "${1-}" = prereqs ] && echo udev && exit 0

/usr/lib/outfitter-udev/early-rules || exit 0
udevadm control --reload
udevadm trigger --subsystem-match=block --action=change
udevadm settle
