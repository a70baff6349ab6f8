#!/bin/bash
# Names the disks by their tags, before the root file system is looked for.
# shellcheck disable=SC2154  # dracut sets moddir.

check() { return 0; }

depends() { echo udev-rules; }

install() {
    local tool
    inst_script /usr/lib/outfitter-udev/early-rules
    for tool in base64 sed tr; do
        inst "$(command -v $tool)" /usr/lib/outfitter-udev/bin/$tool
    done
    inst_hook pre-udev 50 "$moddir/outfitter-udev.sh"
}
