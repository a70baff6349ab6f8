"""User data with which cloud-init installs the tool."""

from __future__ import annotations

import base64
from collections.abc import Iterable
import lzma
import textwrap

from guest_udev import archive
from guest_udev import settings

# A MIME part allows 998 characters.
_LINE_LENGTH = 900
# A boothook runs before cloud-init's disk_setup and mounts, which can use
# tags. Unlike a key of cloud-config, it cannot be replaced by the user's own.
# The last part is left open for those. It has a key with its default value,
# because cloud-init warns of an empty part.
_TEMPLATE = """\
Content-Type: multipart/mixed; boundary="outfitter-udev"
MIME-Version: 1.0

--outfitter-udev
Content-Type: text/cloud-boothook

#!/bin/sh
cloud-init-per instance outfitter-udev sh -e <<'SCRIPT'
python3 -I - >/run/outfitter-udev.pyz <<'END'
import base64, lzma, sys
sys.stdout.buffer.write(lzma.decompress(base64.b64decode('''
{payload}
''')))
END
python3 -I /run/outfitter-udev.pyz install{options} </dev/null
rm /run/outfitter-udev.pyz
SCRIPT

--outfitter-udev
Content-Type: text/cloud-config; charset=utf-8

#cloud-config
merge_how: dict(replace)+list()+str()
"""


def render(chosen: Iterable[settings.Setting] = ()) -> str:
    """Return the user data, to which cloud-config can be appended.

    Nova accepts 65,535 bytes of user data, after base64 encoding. This takes
    under half of them, and leaves the rest for the user's own configuration.
    """
    payload = base64.b64encode(lzma.compress(archive.program())).decode()
    return _TEMPLATE.format(
        payload=textwrap.fill(payload, _LINE_LENGTH),
        options=''.join(f' --{setting.value}' for setting in chosen),
    )
