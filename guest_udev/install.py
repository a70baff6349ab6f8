"""Packing the tool into one file, and installing it in a guest or an image."""

from __future__ import annotations

import ast
import base64
import gzip
from importlib import resources
import io
import pathlib
import textwrap
import tokenize
import zipfile

from guest_udev import programs
from guest_udev import state

_PROGRAM = 'usr/local/bin/outfitter-udev'
_UNIT = 'outfitter-udev.service'
_FOLDERS = {
    '99-outfitter.rules': 'etc/udev/rules.d',
    _UNIT: 'etc/systemd/system',
    'outfitter-udev-shutdown.service': 'etc/systemd/system',
}
_CAN_HAVE_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef)
_MAIN = 'import sys\nfrom guest_udev import cli\nsys.exit(cli.main())\n'
# Long lines waste less on indentation. A MIME part allows 998 characters.
_LINE_LENGTH = 900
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
{payload}
      END
      python3 -I /run/outfitter-udev.pyz install
      rm /run/outfitter-udev.pyz
"""


def program() -> bytes:
    """Return this package as an executable zip archive."""
    files = {'__main__.py': _MAIN.encode()}
    for file in resources.files(__package__).iterdir():
        name = f'{__package__}/{file.name}'
        if file.name.endswith('.py'):
            files[name] = _without_prose(file.read_bytes().decode()).encode()
        elif file.name in _FOLDERS:
            files[name] = file.read_bytes()
    content = io.BytesIO()
    content.write(b'#!/usr/bin/python3 -I\n')
    with zipfile.ZipFile(content, 'w') as archive:
        for name in sorted(files):
            # With ZipInfo's fixed date, the result is always the same.
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return content.getvalue()


def _without_prose(source: str) -> str:
    """Blank a module's comments and docstrings. Its line numbers stay.

    ast.unparse would be shorter, but a newer Python's output need not run on
    a guest's older Python.
    """
    lines = source.split('\n')
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _CAN_HAVE_DOCSTRING) and ast.get_docstring(node):
            docstring = node.body[0]
            rows = slice(docstring.lineno - 1, docstring.end_lineno)
            lines[rows] = [''] * len(lines[rows])
            # An empty docstring stays, as a class may have no other body.
            lines[rows.start] = ' ' * docstring.col_offset + "''"
    return '\n'.join(lines)


def cloud_config() -> str:
    """Return user data with which cloud-init installs the tool.

    Nova accepts 65,535 bytes of user data, after base64 encoding. This takes
    under half of them, and leaves the rest for the user's own configuration.
    """
    payload = base64.b64encode(gzip.compress(program(), mtime=0)).decode()
    indent = ' ' * 6
    lines = textwrap.fill(
        payload, _LINE_LENGTH, initial_indent=indent, subsequent_indent=indent
    )
    return _CLOUD_CONFIG.format(payload=lines)


def write(root: pathlib.Path) -> None:
    """Put the program, the rule and the units into a root file system."""
    state.replace(root / _PROGRAM, program(), 0o755)
    for name, folder in _FOLDERS.items():
        content = (resources.files(__package__) / name).read_bytes()
        state.replace(root / folder / name, content, 0o644)


def reload() -> None:
    programs.run('udevadm', 'control', '--reload')
    programs.run('systemctl', 'daemon-reload')


def start() -> None:
    programs.run('systemctl', '--no-block', 'restart', _UNIT)
