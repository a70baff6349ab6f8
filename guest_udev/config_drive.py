"""Reading the document from the config drive."""

from __future__ import annotations

import hashlib
import os
import tempfile
from typing import NamedTuple

from guest_udev import document
from guest_udev import errors
from guest_udev import programs

_FILE = 'openstack/latest/meta_data.json'
# udev links the drive by its label, which may be in upper case on vfat.
_LINKS = ('/dev/disk/by-label/config-2', '/dev/disk/by-label/CONFIG-2')


class Drive(NamedTuple):
    document: document.Document
    #: Changes whenever the host writes the drive.
    fingerprint: str


def read() -> Drive | None:
    """Mount the drive and read it. Return None if there is no drive."""
    device = next(filter(os.path.exists, _LINKS), None)
    if device is None:
        return None
    folder = tempfile.mkdtemp(prefix='outfitter-drive-', dir='/run')
    try:
        programs.run(
            *('mount', '-o', 'ro,nodev,nosuid,noexec', '-t', 'iso9660,vfat'),
            *(device, folder),
        )
        try:
            return read_folder(folder)
        finally:
            programs.run('umount', '-l', folder)
    finally:
        os.rmdir(folder)


def read_folder(folder: str) -> Drive:
    try:
        with open(os.path.join(folder, _FILE), 'rb') as file:
            content = file.read(document.MAX_BYTES + 1)
            modified_at = os.fstat(file.fileno()).st_mtime
    except OSError as exc:
        raise errors.Error(
            f'Cannot read {_FILE} on the config drive: {exc.strerror}.'
        ) from exc
    digest = hashlib.sha256(content + str(modified_at).encode()).hexdigest()
    return Drive(document.parse(content, document.Origin.CONFIG_DRIVE), digest)
