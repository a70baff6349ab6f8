"""document.json: the document in use, and its copy for the next boot."""

from __future__ import annotations

from collections.abc import Iterator
import contextlib
import fcntl
import json
import os
import pathlib
from typing import Any, NamedTuple

from guest_udev import document
from guest_udev import errors

_VERSION = 2
# Version 1 stored the origin as one of these phrases. They are data: they stay
# as they are when the descriptions that users see are reworded.
_ORIGINS_IN_VERSION_1 = {
    'the metadata service': document.Origin.METADATA_SERVICE,
    'the metadata service, just after a reboot': document.Origin.EARLY_ANSWER,
    'the config drive': document.Origin.CONFIG_DRIVE,
    'the copy from an earlier boot': document.Origin.EARLIER_BOOT,
}
_MALFORMED = (KeyError, RecursionError, TypeError, ValueError)


class Saved(NamedTuple):
    """A document, and the facts that later show whether it is out of date."""

    document: document.Document
    #: The config drive's fingerprint at the time, if there was a drive.
    drive: str | None
    #: The id of the power-on that the document is known to be newer than.
    power_on: str | None = None


class State:
    def __init__(self, root: pathlib.Path) -> None:
        self.current = File(root / 'run/outfitter-udev/document.json')
        # Not in /var, which may be on a disk that is mounted by its tag.
        self.next_boot = File(root / 'etc/outfitter-udev/document.json')

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        folder = self.current.path.parent
        folder.mkdir(parents=True, exist_ok=True)
        # Only root can open the file, so no other user can hold the lock.
        lock = os.open(folder / 'lock', os.O_CREAT | os.O_WRONLY, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        finally:
            os.close(lock)


class File:
    def __init__(self, path: pathlib.Path) -> None:
        self.path = path

    def read(self) -> Saved | None:
        try:
            body = self._load()
            parsed = document.from_body(body, document.Origin(body['origin']))
            return Saved(parsed, body['drive'], body.get('power_on'))
        except FileNotFoundError:
            return None
        except _MALFORMED as exc:
            problem = f'it has no {exc}' if isinstance(exc, KeyError) else exc
            raise errors.Error(f'{self.path} is unusable: {problem}.') from exc

    def write(self, saved: Saved) -> None:
        try:
            # Keep the keys that a later release may have added.
            body = self._load()
        except (FileNotFoundError, *_MALFORMED):
            body = {}
        body.update(
            version=_VERSION,
            origin=saved.document.origin.value,
            drive=saved.drive,
            power_on=saved.power_on,
            uuid=saved.document.uuid,
            devices=saved.document.devices,
        )
        replace(self.path, json.dumps(body).encode(), 0o644)

    def _load(self) -> dict[str, Any]:
        """Return the file's content, migrated to the current version."""
        body = json.loads(self.path.read_bytes())
        document.check_depth(body)
        if not isinstance(body, dict):
            raise ValueError('it is not a JSON object')
        if body['version'] == 1:
            if body['origin'] not in _ORIGINS_IN_VERSION_1:
                raise ValueError(f'its origin is {body["origin"]!r}')
            origin = _ORIGINS_IN_VERSION_1[body['origin']]
            body.update(version=2, origin=origin.value)
        if body['version'] != _VERSION:
            raise ValueError(f'its version is {body["version"]!r}')
        return body


def replace(path: pathlib.Path, content: bytes, mode: int) -> None:
    """Write a file atomically, unless it already has this content."""
    with contextlib.suppress(FileNotFoundError):
        if not path.is_symlink() and path.read_bytes() == content:
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f'.{path.name}.new')
    temporary.unlink(missing_ok=True)
    with temporary.open('xb') as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    temporary.replace(path)
