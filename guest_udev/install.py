"""The tool as one file, and the ways in which it gets into a guest."""

from __future__ import annotations

import base64
import gzip
from importlib import resources
import io
import pathlib
import textwrap
import zipfile

from guest_udev import programs
from guest_udev import state

_PROGRAM = 'usr/local/bin/outfitter-udev'
_UNIT = 'outfitter-udev.service'
_FOLDERS = {
    '99-outfitter.rules': 'etc/udev/rules.d',
    _UNIT: 'etc/systemd/system',
}
_MAIN = 'import sys\nfrom guest_udev import cli\nsys.exit(cli.main())\n'
# bootcmd runs before cloud-init's disk_setup and mounts, which can use tags.
_CLOUD_CONFIG = """\
#cloud-config
bootcmd:
  - - cloud-init-per
    - instance
    - outfitter-udev
    - sh
    - -ec
    - |
      base64 -d <<END | gzip -d >/run/outfitter-udev.pyz
{payload}\
      END
      python3 -I /run/outfitter-udev.pyz install
      rm /run/outfitter-udev.pyz
"""


def program() -> bytes:
    """Return this package as a program that Python runs from its archive."""
    files = {'__main__.py': _MAIN.encode()}
    for file in resources.files(__package__).iterdir():
        if file.name.endswith('.py') or file.name in _FOLDERS:
            files[f'{__package__}/{file.name}'] = file.read_bytes()
    content = io.BytesIO()
    content.write(b'#!/usr/bin/python3 -I\n')
    with zipfile.ZipFile(content, 'w') as archive:
        for name in sorted(files):
            # With ZipInfo's fixed date, the result is always the same.
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return content.getvalue()


def cloud_config() -> str:
    """Return user data with which cloud-init installs the tool."""
    payload = base64.encodebytes(gzip.compress(program(), mtime=0)).decode()
    return _CLOUD_CONFIG.format(payload=textwrap.indent(payload, ' ' * 6))


def write(root: pathlib.Path) -> None:
    """Put the program, the rule and the unit into a root file system."""
    state.replace(root / _PROGRAM, program(), 0o755)
    for name, folder in _FOLDERS.items():
        content = (resources.files(__package__) / name).read_bytes()
        state.replace(root / folder / name, content, 0o644)


def reload() -> None:
    programs.run('udevadm', 'control', '--reload')
    programs.run('systemctl', 'daemon-reload')


def start() -> None:
    programs.run('systemctl', '--no-block', 'restart', _UNIT)
