#!/bin/sh
# Puts what early-rules needs into the initramfs.
set -e
[ "${1-}" = prereqs ] && exit 0

# shellcheck source=/dev/null
. /usr/share/initramfs-tools/hook-functions

copy_exec /usr/lib/outfitter-udev/early-rules
for tool in base64 sed tr; do
    copy_exec "$(command -v $tool)" /usr/lib/outfitter-udev/bin/$tool
done
