"""The ledger: a host's durable record of its one-time-use devices.

It is a folder with an SQLite database and lock files, shared by the compute
service and the cleaner.
"""

from collections.abc import Iterable, Iterator
import contextlib
import fcntl
import os
import pathlib
import sqlite3
import tempfile
import uuid

from oslo_concurrency import lockutils

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import transitions
from nova_plugin.one_time_use.store import migration
from nova_plugin.one_time_use.store import schema
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.store.schema import VERSION

_DATABASE = 'ledger.sqlite'
_BUSY_TIMEOUT = 30


class LedgerError(Exception):
    """The ledger could not be used just now. Nothing was changed."""


class Unreadable(LedgerError):
    """The ledger is damaged, or gone, or in a later format."""


class NotUpgraded(LedgerError):
    """The ledger is in an earlier format, until the compute service starts."""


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

        A folder without a database is therefore a damaged ledger, and is never
        mistaken for a new one.
        """
        parent = self.folder.parent
        try:
            parent.mkdir(parents=True, exist_ok=True)
            draft = pathlib.Path(tempfile.mkdtemp(prefix='.new', dir=parent))
            with contextlib.closing(sqlite3.connect(draft / _DATABASE)) as db:
                for statement in (*schema.DEVICES, *schema.EVENTS):
                    db.execute(statement)
                db.execute(f'PRAGMA user_version = {VERSION}')
            _sync(draft)
            draft.rename(self.folder)
            _sync(parent)
            _sync(parent.parent)
        except (OSError, sqlite3.Error) as exc:
            raise LedgerError(
                f'The ledger of one_time_use devices cannot be made in '
                f'{parent}: {exc}. See [outfitter] device_ledger_path.'
            ) from exc

    def upgrade(self) -> None:
        """Migrate a ledger of an earlier format, whole or not at all.

        Only the compute service calls this. If the cleaner did, a compute
        service that is not upgraded yet would stop, unable to read its ledger.
        """
        with self._connection() as db:
            if _format_of(db) != 1:
                return
            with self._transaction(db):
                # Another process may have done it before the lock was free.
                if _format_of(db) == 1:
                    migration.to_format_2(db)

    def check(self) -> None:
        """Raise Unreadable if the database or a device's record is damaged."""
        with self._reading() as db:
            (verdict,) = db.execute('PRAGMA integrity_check(1)').fetchone()
        if verdict != 'ok':
            raise self._unreadable(verdict)
        self.devices()

    def devices(self) -> list[records.Device]:
        """Return every record, by address, with present devices first."""
        with self._reading() as db:
            rows = db.execute('SELECT record FROM devices')
            return sorted(
                (serialization.load_device(text) for (text,) in rows),
                key=lambda found: (found.address, not found.present, found.id),
            )

    def device(self, device_id: str) -> records.Device:
        with self._reading() as db:
            if (text := _stored(db, device_id)) is None:
                raise self._unreadable(f'it has lost the record {device_id}')
            return serialization.load_device(text)

    def history(
        self, device_id: str, limit: int = 200
    ) -> list[records.HistoryEntry]:
        """Return a device's latest history entries, the oldest first."""
        with self._reading() as db:
            rows = db.execute(
                'SELECT record FROM events WHERE device = ? '
                'ORDER BY id DESC LIMIT ?',
                (device_id, limit),
            )
            latest = [serialization.load_history_entry(row[0]) for row in rows]
        return latest[::-1]

    def save(
        self,
        *devices: records.Device,
        user_id: str | None = None,
        clean: records.CleanAttempt | None = None,
    ) -> None:
        """Store devices, all or none, and add their changes to their history.

        The caller holds their locks.

        :raises IllegalTransition: If a device's events do not lead from its
            stored state to its new one.
        """
        with self._reading() as db, self._transaction(db):
            for device in devices:
                old = _replace(db, device)
                if user_id or clean or _summary(old) != _summary(device):
                    _append(db, _history_entry(old, device, user_id, clean))

    def unsent(
        self, channel: Channel, limit: int = 100
    ) -> dict[int, records.HistoryEntry]:
        """Return the oldest entries that a channel has to send, by number."""
        with self._reading() as db:
            rows = db.execute(
                'SELECT id, record FROM outbox JOIN events ON id = event '
                'WHERE channel = ? ORDER BY event LIMIT ?',
                (channel, limit),
            )
            return {
                number: serialization.load_history_entry(text)
                for number, text in rows
            }

    def mark_sent(self, channel: Channel, numbers: Iterable[int]) -> None:
        with self._reading() as db, self._transaction(db):
            db.executemany(
                'DELETE FROM outbox WHERE channel = ? AND event = ?',
                ((channel, number) for number in numbers),
            )

    def prune(self, before: str) -> int:
        """Delete the history from before a time, except what is unsent."""
        with self._reading() as db, self._transaction(db):
            return db.execute(
                'DELETE FROM events WHERE time < ? '
                'AND id NOT IN (SELECT event FROM outbox)',
                (before,),
            ).rowcount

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
        """Take a device's work lock, and yield the lock's file descriptor.

        A program that inherits the descriptor keeps the lock if the cleaner is
        killed, so no server is given a device that an orphan is still erasing.
        """
        with self._work_file(address) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield descriptor
            # After a failure, a program that is still running keeps the lock.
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
    def _connection(self) -> Iterator[sqlite3.Connection]:
        uri = f'{(self.folder / _DATABASE).as_uri()}?mode=rw'
        try:
            with contextlib.closing(
                sqlite3.connect(uri, _BUSY_TIMEOUT, uri=True)
            ) as db:
                yield db
        except sqlite3.Error as exc:
            if getattr(exc, 'sqlite_errorcode', 0) == sqlite3.SQLITE_BUSY:
                raise self._unusable(exc) from exc
            raise self._unreadable(exc) from exc
        except (KeyError, RecursionError, TypeError, ValueError) as exc:
            raise self._unreadable(exc) from exc

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """Open a ledger of the current format."""
        with self._connection() as db:
            version = _format_of(db)
            if 1 <= version < VERSION:
                raise NotUpgraded(
                    f'The ledger in {self.folder} has format {version}. '
                    f'Restart outfitter-nova-compute, which upgrades it to '
                    f'format {VERSION}.'
                )
            if version != VERSION:
                raise self._unreadable(
                    f'its format is {version}, and not {VERSION}'
                )
            yield db

    @contextlib.contextmanager
    def _transaction(self, db: sqlite3.Connection) -> Iterator[None]:
        try:
            # With a lower setting, a power cut can undo a commit.
            db.execute('PRAGMA synchronous = EXTRA')
            with db:
                db.execute('BEGIN IMMEDIATE')
                yield
        except sqlite3.OperationalError as exc:
            raise self._unusable(exc) from exc

    def _unusable(self, cause: object) -> LedgerError:
        return LedgerError(
            f'The ledger in {self.folder} cannot be used: {cause}.'
        )

    def _unreadable(self, cause: object) -> Unreadable:
        return Unreadable(
            f'The ledger of one_time_use devices in {self.folder} cannot be '
            f'read: {cause}. If it cannot be repaired, move that folder away '
            f'and leave [outfitter] quarantine_new_devices at true. Devices '
            f'that are not known to be clean then wait for you.'
        )


def _sync(folder: pathlib.Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _format_of(db: sqlite3.Connection) -> int:
    version: int = db.execute('PRAGMA user_version').fetchone()[0]
    return version


def _stored(db: sqlite3.Connection, device_id: str) -> str | None:
    query = 'SELECT record FROM devices WHERE id = ?'
    row = db.execute(query, (device_id,)).fetchone()
    return row[0] if row else None


def _replace(
    db: sqlite3.Connection, device: records.Device
) -> records.Device | None:
    """Write a device's record, and return the one that it replaces."""
    if stored := _stored(db, device.id):
        old = serialization.load_device(stored)
        _check_events(old.state, device)
        text = serialization.dump_over(stored, device)
    else:
        old = None
        _check_events(transitions.INITIAL, device)
        text = serialization.dump(device)
    db.execute('REPLACE INTO devices VALUES (?, ?)', (device.id, text))
    return old


def _check_events(stored: transitions.State, device: records.Device) -> None:
    state = stored
    for event in device.unsaved_events:
        state = transitions.next_state(state, event)
    if state is not device.state:
        raise transitions.IllegalTransition(
            f'No event has taken device {device.address} from {stored} to '
            f'{device.state}.'
        )


def _summary(device: records.Device | None) -> tuple[object, ...]:
    """Return the values whose change is worth an entry in the history."""
    if device is None:
        return ()
    return (
        device.state,
        device.reason,
        device.address,
        device.instance_id,
        device.project_id,
        device.retirement,
    )


def _append(db: sqlite3.Connection, entry: records.HistoryEntry) -> None:
    """Add an entry to the history, and to the outbox."""
    number = db.execute(
        'INSERT INTO events VALUES (NULL, ?, ?, ?)',
        (entry.device_id, entry.time, serialization.dump(entry)),
    ).lastrowid
    db.executemany(
        'INSERT INTO outbox VALUES (?, ?)',
        (
            (channel, number)
            for channel in Channel
            if entry.clean or channel is not Channel.CLEANS
        ),
    )


def _history_entry(
    old: records.Device | None,
    device: records.Device,
    user_id: str | None,
    clean: records.CleanAttempt | None,
) -> records.HistoryEntry:
    return records.HistoryEntry(
        id=str(uuid.uuid4()),
        device_id=device.id,
        time=records.now(),
        old_state=old.state if old else None,
        state=device.state,
        events=device.unsaved_events,
        reason=device.reason,
        address=device.address,
        model=device.model,
        serial=device.serial,
        resource_class=device.resource_class,
        instance_id=device.instance_id,
        project_id=device.project_id,
        erased=device.erased,
        verified=device.verified,
        retirement=device.retirement,
        drive=device.drive,
        user_id=user_id,
        clean=clean,
    )
