"""The ledger: a host's durable record of its one-time-use devices.

It is a folder with an SQLite database and lock files, shared by the compute
service and the cleaner.
"""

from collections.abc import Iterator
import contextlib
import dataclasses
import fcntl
import json
import os
import pathlib
import sqlite3
import tempfile
from typing import Any

from oslo_concurrency import lockutils

from nova_plugin.one_time_use import records

VERSION = 1

_DATABASE = 'ledger.sqlite'
_SCHEMA = f"""
CREATE TABLE devices (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    record TEXT NOT NULL,
    unsent INTEGER NOT NULL
);
CREATE INDEX events_of_device ON events (device);
CREATE INDEX events_unsent ON events (id) WHERE unsent;
PRAGMA user_version = {VERSION};
"""
_HISTORY = 200
_BUSY_TIMEOUT = 30


class LedgerError(Exception):
    """The ledger could not be used just now. Nothing was changed."""


class Unreadable(LedgerError):
    """The ledger is damaged, or gone, or of a later release."""


class Ledger:
    def __init__(self, root: str, host: str) -> None:
        self.folder = pathlib.Path(root, host).absolute()

    def exists(self) -> bool:
        try:
            self.folder.lstat()
        except FileNotFoundError:
            return False
        except OSError as exc:
            raise self._unreadable(exc) from exc
        return True

    def create(self) -> None:
        """Make an empty ledger, whole or not at all.

        So a folder with no database has lost it, and is never taken for new.
        """
        parent = self.folder.parent
        try:
            parent.mkdir(parents=True, exist_ok=True)
            draft = pathlib.Path(tempfile.mkdtemp(prefix='.new', dir=parent))
            with contextlib.closing(sqlite3.connect(draft / _DATABASE)) as db:
                db.executescript(_SCHEMA)
            _sync(draft)
            draft.rename(self.folder)
            _sync(parent)
            _sync(parent.parent)
        except (OSError, sqlite3.Error) as exc:
            raise LedgerError(
                f'The ledger of one_time_use devices cannot be made in '
                f'{parent}: {exc}. See [outfitter] device_ledger_path.'
            ) from exc

    def check(self) -> None:
        """Raise Unreadable unless all of the ledger is sound."""
        with self._reading() as db:
            (verdict,) = db.execute('PRAGMA integrity_check(1)').fetchone()
        if verdict != 'ok':
            raise self._unreadable(verdict)
        self.devices()

    def devices(self) -> list[records.Device]:
        with self._reading() as db:
            rows = db.execute('SELECT record FROM devices')
            found = [device_from(text) for (text,) in rows]
        return sorted(found, key=lambda x: (x.address, not x.present, x.id))

    def device(self, device_id: str) -> records.Device:
        with self._reading() as db:
            return device_from(_stored(db, device_id))

    def history(self, device_id: str) -> list[records.Event]:
        """Return a device's latest events, the oldest of them first."""
        with self._reading() as db:
            rows = db.execute(
                'SELECT record FROM events WHERE device = ? '
                'ORDER BY id DESC LIMIT ?',
                (device_id, _HISTORY),
            )
            return [_event(text) for (text,) in rows][::-1]

    def save(
        self,
        *devices: records.Device,
        user_id: str | None = None,
        clean: records.Clean | None = None,
    ) -> None:
        """Store devices, all or none, and add what is news to their history.

        The caller holds their locks.
        """
        with self._writing() as db:
            for device in devices:
                text = _stored(db, device.id)
                old = device_from(text) if text else None
                db.execute(
                    'REPLACE INTO devices VALUES (?, ?)',
                    (device.id, to_text(device)),
                )
                if user_id or clean or not old or _news(old) != _news(device):
                    db.execute(
                        'INSERT INTO events VALUES (NULL, ?, ?, ?)',
                        (
                            device.id,
                            to_text(_event_of(device, user_id, clean)),
                            clean is not None,
                        ),
                    )

    def unsent(self) -> dict[int, records.Event]:
        """Return the cleans that have not been announced, by number."""
        with self._reading() as db:
            rows = db.execute(
                'SELECT id, record FROM events WHERE unsent ORDER BY id'
            )
            return {number: _event(text) for number, text in rows}

    def mark_sent(self, number: int) -> None:
        with self._writing() as db:
            db.execute('UPDATE events SET unsent = 0 WHERE id = ?', (number,))

    @contextlib.contextmanager
    def lock(self, *addresses: str) -> Iterator[None]:
        """Hold devices' locks, between reading a record and acting on it."""
        with contextlib.ExitStack() as held:
            for address in sorted(set(addresses)):
                try:
                    held.enter_context(
                        lockutils.lock(
                            f'{address}.lock',
                            external=True,
                            lock_path=str(self.folder),
                            do_log=False,
                        )
                    )
                except OSError as exc:
                    raise self._unusable(exc) from exc
            yield

    @contextlib.contextmanager
    def working(self, address: str) -> Iterator[int]:
        """Mark a device as being worked on, and yield the mark's descriptor.

        A program that inherits the descriptor keeps the mark if we are
        killed, so nobody is given a device that an orphan is still erasing.
        """
        with self._work_file(address) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            try:
                yield descriptor
            finally:
                fcntl.flock(descriptor, fcntl.LOCK_UN)

    def is_worked_on(self, address: str) -> bool:
        with self._work_file(address) as descriptor:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            return False

    @contextlib.contextmanager
    def _work_file(self, address: str) -> Iterator[int]:
        flags = os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW
        try:
            descriptor = os.open(self.folder / f'{address}.work', flags, 0o644)
        except OSError as exc:
            raise self._unusable(exc) from exc
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        uri = f'{(self.folder / _DATABASE).as_uri()}?mode=rw'
        try:
            with contextlib.closing(
                sqlite3.connect(uri, _BUSY_TIMEOUT, uri=True)
            ) as db:
                (version,) = db.execute('PRAGMA user_version').fetchone()
                if version != VERSION:
                    raise ValueError(
                        f'its format is {version}, and not {VERSION}'
                    )
                yield db
        except sqlite3.Error as exc:
            if getattr(exc, 'sqlite_errorcode', 0) == sqlite3.SQLITE_BUSY:
                raise self._unusable(exc) from exc
            raise self._unreadable(exc) from exc
        except (KeyError, TypeError, ValueError) as exc:
            raise self._unreadable(exc) from exc

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._reading() as db:
            try:
                # With less, a commit can be undone by a loss of power.
                db.execute('PRAGMA synchronous = EXTRA')
                with db:
                    db.execute('BEGIN IMMEDIATE')
                    yield db
            except sqlite3.OperationalError as exc:
                raise self._unusable(exc) from exc

    def _unusable(self, cause: object) -> LedgerError:
        return LedgerError(
            f'The ledger in {self.folder} cannot be used: {cause}.'
        )

    def _unreadable(self, cause: object) -> Unreadable:
        return Unreadable(
            f'The ledger of one_time_use devices in {self.folder} cannot be '
            f'read: {cause}. If it cannot be mended, move that folder away '
            f'and start once with [outfitter] quarantine_new_devices = true.'
        )


def _sync(folder: pathlib.Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _stored(db: sqlite3.Connection, device_id: str) -> Any:
    query = 'SELECT record FROM devices WHERE id = ?'
    row = db.execute(query, (device_id,)).fetchone()
    return row and row[0]


def _news(device: records.Device) -> tuple[object, ...]:
    return device.state, device.reason, device.address, device.instance_id


def _event_of(
    device: records.Device, user_id: str | None, clean: records.Clean | None
) -> records.Event:
    return records.Event(
        records.now(),
        device.state,
        device.reason,
        device.address,
        device.serial,
        device.resource_class,
        device.instance_id,
        device.project_id,
        user_id,
        clean,
    )


def to_text(record: records.Device | records.Event) -> str:
    return json.dumps(dataclasses.asdict(record))


def device_from(text: str) -> records.Device:
    values = json.loads(text)
    values['state'] = records.State(values['state'])
    if confirmed := values['confirmed']:
        values['confirmed'] = records.Reservation(**confirmed)
    return records.Device(**values)


def _event(text: str) -> records.Event:
    values = json.loads(text)
    values['state'] = records.State(values['state'])
    if clean := values['clean']:
        clean['result'] = records.Result(clean['result'])
        values['clean'] = records.Clean(**clean)
    return records.Event(**values)
