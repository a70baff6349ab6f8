"""The document in use, and the copy that is kept for the next boot."""

from __future__ import annotations

from collections.abc import Iterator
import contextlib
import fcntl
import json
import os
import pathlib
from typing import NamedTuple

from guest_udev import document
from guest_udev import errors

_VERSION = 1


class Saved(NamedTuple):
    document: document.Document
    #: The fingerprint that the config drive had then, if there was one.
    drive: str | None


class State:
    def __init__(self, root: pathlib.Path) -> None:
        self.current = File(root / 'run/outfitter-udev/document.json')
        # /var may be on one of the disks that this is needed to find.
        self.kept = File(root / 'etc/outfitter-udev/document.json')

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        folder = self.current.path.parent
        folder.mkdir(parents=True, exist_ok=True)
        # No other user can open it, and so none can hold it.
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
            body = json.loads(self.path.read_bytes())
            if body['version'] != _VERSION:
                raise ValueError(f'its version is {body["version"]!r}')
            return Saved(
                document.from_body(body, body['origin']), body['drive']
            )
        except FileNotFoundError:
            return None
        except (KeyError, RecursionError, TypeError, ValueError) as exc:
            raise errors.Error(f'{self.path} is unusable: {exc!r}.') from exc

    def write(self, saved: Saved) -> None:
        body = {
            'version': _VERSION,
            'origin': saved.document.origin,
            'drive': saved.drive,
            'uuid': saved.document.uuid,
            'devices': saved.document.devices,
        }
        replace(self.path, json.dumps(body).encode(), 0o644)


def replace(path: pathlib.Path, content: bytes, mode: int) -> None:
    """Write a file so that its readers see all of the old or all the new."""
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == content:
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f'.{path.name}.new')
    with new.open('wb') as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    new.replace(path)
