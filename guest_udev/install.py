"""Installing the tool in a guest or an image."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import resources
import os
import pathlib

from guest_udev import archive
from guest_udev import image_paths
from guest_udev import programs
from guest_udev import settings
from guest_udev import state

PROGRAM = 'usr/bin/outfitter-udev'

# On an ostree system /usr is read-only, and /usr/local is mounted late.
_PROGRAM_IN_ETC = 'etc/outfitter-udev/outfitter-udev'
_LOCAL_FOLDER = 'usr/local/bin'
_UNIT = 'outfitter-udev.service'
_FOLDERS = {
    '99-outfitter.rules': 'udev/rules.d',
    _UNIT: 'systemd/system',
    'outfitter-udev-shutdown.service': 'systemd/system',
}


def configuration(prefix: str, program: str = PROGRAM) -> dict[str, bytes]:
    """Return the rule and the units, by their paths under a prefix."""
    return {
        f'{prefix}/{folder}/{name}': (resources.files(__package__) / name)
        .read_bytes()
        .replace(PROGRAM.encode(), program.encode())
        for name, folder in _FOLDERS.items()
    }


def write(root: pathlib.Path, chosen: Iterable[settings.Setting]) -> None:
    """Put the program, the rule and the units into a root file system."""
    usr = image_paths.resolve(root, 'usr')
    is_read_only = usr.exists() and os.statvfs(usr).f_flag & os.ST_RDONLY
    program = _PROGRAM_IN_ETC if is_read_only else PROGRAM
    _write(root, program, archive.program(), 0o755)
    for path, content in configuration('etc', program).items():
        _write(root, path, content, 0o644)
    for setting in chosen:
        _write(root, setting.path, b'', 0o644)
    # A copy in this folder would come first on the path.
    local = image_paths.resolve(root, _LOCAL_FOLDER) / 'outfitter-udev'
    if os.path.lexists(local) or (
        is_read_only and os.access(local.parent, os.W_OK)
    ):
        local.unlink(missing_ok=True)
        local.symlink_to(f'/{program}')
        image_paths.label(local)


def _write(root: pathlib.Path, path: str, content: bytes, mode: int) -> None:
    target = image_paths.prepare(root, path)
    state.replace(target, content, mode)
    image_paths.label(target)


def reload() -> None:
    programs.run('udevadm', 'control', '--reload')
    programs.run('systemctl', 'daemon-reload')


def start() -> None:
    programs.run('systemctl', '--no-block', 'restart', _UNIT)
