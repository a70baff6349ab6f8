#!/bin/sh
# User data for the tiny guest: prints its id, and its devices one a line.

document=$(wget -q -O - http://169.254.169.254/openstack/latest/meta_data.json)
for part in '"uuid": "[^"]*"' '{[^{}]*"tags"[^{}]*}'; do
    echo "$document" | grep -o "$part" | sed 's/^/metadata: /'
done
