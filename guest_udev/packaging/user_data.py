"""User data with which cloud-init installs the tool."""

from __future__ import annotations

import base64
from collections.abc import Iterable
import lzma
import textwrap

from guest_udev import archive
from guest_udev import settings

# Long lines waste less on indentation. A MIME part allows 998 characters.
_LINE_LENGTH = 900
_INDENT = ' ' * 6
# These two keys run a command before disk_setup and mounts, which can use
# tags. A key that the user appends replaces ours, and the other then installs
# the tool. A multipart would avoid that, but cloud-init garbles text that is
# appended to one unless it is ASCII.
_TEMPLATE = """\
#cloud-config
bootcmd:
  - &install-outfitter-udev
    - cloud-init-per
    - instance
    - outfitter-udev
    - sh
    - -ec
    - |
      python3 -I -c 'import base64, lzma, sys; sys.stdout.buffer.write(
          lzma.decompress(base64.b64decode(sys.stdin.read())))
      ' >/run/outfitter-udev.pyz <<END
{payload}
      END
      python3 -I /run/outfitter-udev.pyz install{options}
      rm /run/outfitter-udev.pyz
random_seed:
  command: *install-outfitter-udev
"""


def render(chosen: Iterable[settings.Setting] = ()) -> str:
    """Return cloud-config, to which the user can append more.

    Nova accepts 65,535 bytes of user data, after base64 encoding. This takes
    under half of them, and leaves the rest for the user's own configuration.
    """
    payload = base64.b64encode(lzma.compress(archive.program())).decode()
    return _TEMPLATE.format(
        payload=textwrap.indent(textwrap.fill(payload, _LINE_LENGTH), _INDENT),
        options=''.join(f' --{setting.value}' for setting in chosen),
    )
