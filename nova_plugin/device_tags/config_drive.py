"""Writing and renewing a config drive with Outfitter's ``devices`` list."""

from collections.abc import Iterable, Iterator
import dataclasses
import os
import pathlib
import posixpath
import re
import shutil
from typing import Any

from nova.virt import configdrive
from oslo_serialization import jsonutils
import pycdlib

from nova_plugin.device_tags import listing

_META_DATA = re.compile(r'openstack/([^/]+)/meta_data\.json')
_FILE_NAME = re.compile(r'/(ec2|openstack)(/\w[\w.-]*)+')
_MAX_ENTRIES = 4096

_File = tuple[str, bytes]


class NotRenewable(Exception):
    """The file is not a config drive that Nova would have written."""


@dataclasses.dataclass
class _Contents:
    """Files, in the form that Nova's ConfigDriveBuilder takes."""

    files: list[_File]

    def metadata_for_config_drive(self) -> list[_File]:
        return self.files


def create(
    path: pathlib.Path,
    instance_metadata: Any,
    guest_list: listing.GuestList,
    trusted: bool,
) -> None:
    """Write a drive with the files of Nova's InstanceMetadata."""
    files = instance_metadata.metadata_for_config_drive()
    _write(path, _with_devices(files, guest_list, trusted))


def renew(path: pathlib.Path, guest_list: listing.GuestList) -> None:
    """Replace an ISO drive with a copy that has a new ``devices`` list.

    Only the drive has the admin password and the injected files, so it cannot
    be rebuilt from the database. If anything fails, the old drive stays.
    """
    # A vfat drive has exactly this size. The host may have made one before
    # its config_drive_format was changed.
    if path.stat().st_size >= configdrive.CONFIGDRIVESIZE_BYTES:
        raise NotRenewable(f'{path} is too large for an ISO config drive')
    old = list(_read(path))
    # Write the drive even if the list is unchanged. A guest prefers the drive
    # to its copy of the metadata service's list only if the drive is new.
    new = path.with_name(f'{path.name}.new')
    try:
        _write(new, _with_devices(old, guest_list, trusted=True))
        shutil.copymode(path, new)
        with new.open('rb') as file:
            os.fsync(file.fileno())
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


def _with_devices(
    files: Iterable[_File], guest_list: listing.GuestList, trusted: bool
) -> Iterator[_File]:
    for name, content in files:
        found = _META_DATA.fullmatch(name)
        if found and 'devices' in (body := jsonutils.loads(content)):
            body['devices'] = guest_list.render(found[1], trusted)
            content = jsonutils.dump_as_bytes(body)
        yield name, content


def _read(path: pathlib.Path) -> Iterator[_File]:
    """Yield a drive's files, and trust nothing in it.

    A guest can overwrite a vfat drive with an ISO image of its own.
    """
    bytes_left = configdrive.CONFIGDRIVESIZE_BYTES
    with path.open('rb') as file:
        iso = pycdlib.PyCdlib()
        iso.open_fp(file)
        for name in _names(iso):
            if not _FILE_NAME.fullmatch(name):
                raise NotRenewable(f'Nova puts no {name!r} on a config drive')
            with iso.open_file_from_iso(rr_path=name) as inside:
                bytes_left -= inside.length()
                if bytes_left < 0:
                    raise NotRenewable(f'The files on {path} are too large')
                yield name[1:], inside.read()


def _names(iso: pycdlib.PyCdlib) -> Iterator[str]:
    count = 0
    for folder, _, names in iso.walk(rr_path='/'):
        count += 1 + len(names)
        if count > _MAX_ENTRIES:
            raise NotRenewable(f'The drive has over {_MAX_ENTRIES} entries')
        yield from (posixpath.join(folder, name) for name in names)


def _write(path: pathlib.Path, files: Iterable[_File]) -> None:
    with configdrive.ConfigDriveBuilder(_Contents(list(files))) as builder:
        builder.make_drive(str(path))
