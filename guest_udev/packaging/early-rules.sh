#!/bin/sh
# Gives udev the rules for the device tags that are in the SMBIOS table.
# This runs in the initramfs, which has no Python.

table=/sys/firmware/dmi/tables/DMI
rules=/run/udev/rules.d/90-outfitter.rules
tools=/usr/lib/outfitter-udev/bin

[ -r $table ] || exit 1
encoded=$($tools/tr '\0' '\n' <$table | LC_ALL=C $tools/sed -n \
    's/.*io\.systemd\.credential\.binary:udev\.rules\.90-outfitter=//p')
[ -n "$encoded" ] || exit 1
mkdir -p ${rules%/*}
echo "$encoded" | $tools/base64 -d >$rules
