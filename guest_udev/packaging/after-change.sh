#!/bin/sh
# Makes a running guest follow the package's files.
set -e

if [ -d /run/systemd/system ]; then
    udevadm control --reload
    systemctl daemon-reload
    if [ -x /usr/bin/outfitter-udev ]; then
        systemctl --no-block restart outfitter-udev.service
    fi
fi
