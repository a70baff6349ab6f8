"""Making a config drive with our ``devices``, and renewing them on one."""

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

from nova_plugin.device_tags import rendering

_META_DATA = re.compile(r'openstack/([^/]+)/meta_data\.json')
_FILE_NAME = re.compile(r'/(ec2|openstack)(/\w[\w.-]*)+')
_MAX_ENTRIES = 4096

_File = tuple[str, bytes]


class NotRenewable(Exception):
    pass


@dataclasses.dataclass
class _Contents:
    """Files, in the form that Nova's ConfigDriveBuilder takes."""

    files: list[_File]

    def metadata_for_config_drive(self) -> list[_File]:
        return self.files


def create(
    path: pathlib.Path, stock: Any, metadata: Any, trusted: bool
) -> None:
    """Write a drive with the files of stock's InstanceMetadata."""
    files = stock.metadata_for_config_drive()
    _write(path, _with_devices(files, metadata, trusted))


def renew(path: pathlib.Path, metadata: Any) -> None:
    """Replace an ISO drive with one that differs in ``devices`` alone.

    Only the drive has the admin password and the injected files, so it cannot
    be made from scratch. Whatever fails, the old one stays as it is.
    """
    # A vfat drive has this very size, even if the host takes it for an ISO.
    if path.stat().st_size >= configdrive.CONFIGDRIVESIZE_BYTES:
        raise NotRenewable(f'{path} is too large for an ISO config drive')
    old = list(_read(path))
    # An equal list is written all the same: a guest prefers a drive that has
    # changed to what it remembers of the metadata service.
    new = path.with_name(f'{path.name}.new')
    try:
        _write(new, _with_devices(old, metadata, trusted=True))
        shutil.copymode(path, new)
        with new.open('rb') as file:
            os.fsync(file.fileno())
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


def _with_devices(
    files: Iterable[_File], metadata: Any, trusted: bool
) -> Iterator[_File]:
    for name, content in files:
        found = _META_DATA.fullmatch(name)
        if found and 'devices' in (body := jsonutils.loads(content)):
            body['devices'] = rendering.render(metadata, found[1], trusted)
            content = jsonutils.dump_as_bytes(body)
        yield name, content


def _read(path: pathlib.Path) -> Iterator[_File]:
    """Yield the files. On a host with vfat drives, a guest can forge it."""
    room = configdrive.CONFIGDRIVESIZE_BYTES
    with path.open('rb') as file:
        iso = pycdlib.PyCdlib()
        iso.open_fp(file)
        for name in _names(iso):
            if not _FILE_NAME.fullmatch(name):
                raise NotRenewable(f'Nova puts no {name!r} on a config drive')
            with iso.open_file_from_iso(rr_path=name) as inside:
                room -= inside.length()
                if room < 0:
                    raise NotRenewable(f'The files on {path} are too large')
                yield name[1:], inside.read()


def _names(iso: pycdlib.PyCdlib) -> Iterator[str]:
    count = 0
    for folder, _, names in iso.walk(rr_path='/'):
        count += 1 + len(names)
        if count > _MAX_ENTRIES:
            raise NotRenewable(f'It has more than {_MAX_ENTRIES} entries')
        yield from (posixpath.join(folder, name) for name in names)


def _write(path: pathlib.Path, files: Iterable[_File]) -> None:
    with configdrive.ConfigDriveBuilder(_Contents(list(files))) as builder:
        builder.make_drive(str(path))
