"""The ledger: a host's durable record of its one-time-use devices.

It is a folder with an SQLite database and lock files, shared by the compute
service and the cleaner. Any method can raise :class:`LedgerError`, which
passes unless it is :class:`Unreadable`.
"""

from collections.abc import Iterable, Iterator
import contextlib
import pathlib
import sqlite3

from oslo_log import log as logging

from nova_plugin import compat
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import transitions
from nova_plugin.one_time_use.store import events
from nova_plugin.one_time_use.store import faults
from nova_plugin.one_time_use.store import integrity
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.store.database import Database
from nova_plugin.one_time_use.store.faults import LedgerError
from nova_plugin.one_time_use.store.faults import NotUpgraded
from nova_plugin.one_time_use.store.faults import Unreadable
from nova_plugin.one_time_use.store.locks import DeviceLocks
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.store.snapshot import Snapshot
from nova_plugin.one_time_use.store.timeouts import Timeouts

__all__ = ['Ledger', 'LedgerError', 'NotUpgraded', 'Unreadable']

LOG = logging.getLogger(__name__)

# A transaction that deletes this many entries keeps no claim waiting.
_PRUNE_BATCH = 1000


class Ledger:
    def __init__(
        self, root: str, host: str, timeout: float | None = None
    ) -> None:
        """:param timeout: The seconds after which a lock counts as stuck."""
        self.folder = pathlib.Path(root, host).absolute()
        #: What was last read or written. It may be out of date.
        self.last_snapshot: Snapshot | None = None
        self._database = Database(self.folder, Timeouts(timeout))
        self._locks = DeviceLocks(self.folder, Timeouts(timeout))

    def exists(self) -> bool:
        try:
            self.folder.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as exc:
            raise faults.unusable(self.folder, exc) from exc
        return True

    def create(self) -> None:
        """Make an empty ledger, whole or not at all.

        A folder without a database is therefore a damaged ledger, and is never
        mistaken for a new one.
        """
        self._database.create()

    def upgrade(self) -> None:
        """Migrate a ledger of an earlier format, whole or not at all.

        Only the compute service calls this. If the cleaner did, a compute
        service that is not upgraded yet would stop, unable to read its ledger.
        """
        self._database.upgrade()

    def check(self) -> None:
        """Raise Unreadable if the database or a device's record is damaged."""
        with self._database.reading() as db:
            compat.run_blocking(integrity.check, db)

    def snapshot(self) -> Snapshot:
        """Return the current records. If none has changed, none is read."""
        last = self.last_snapshot
        with self._database.reading() as db:
            stamp = _stamp(db)
            if last and last.stamp == stamp:
                return last
            texts = dict(db.execute('SELECT id, record FROM devices'))
            self.last_snapshot = current = Snapshot(stamp, texts, last)
        return current

    def devices(self) -> list[records.Device]:
        """Return every record, by address, with present devices first."""
        return list(self.snapshot().devices)

    def device(self, device_id: str) -> records.Device:
        if device := self.snapshot().by_id.get(device_id):
            return device
        # An older copy has been restored, and the next audit will notice.
        raise faults.unusable(self.folder, f'it has no record {device_id}')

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
        last, written, updated = self.last_snapshot, {}, None
        with self._database.writing() as db:
            before = _stamp(db)
            for device in devices:
                old, written[device.id] = _replace(db, device)
                events.record_change(db, old, device, user_id, clean)
            if last and last.stamp == before:
                updated = Snapshot(_stamp(db), {**last.texts, **written}, last)
        if updated:
            self.last_snapshot = updated

    def history(
        self, device_id: str, limit: int = 200
    ) -> list[records.HistoryEntry]:
        """Return a device's latest history entries, the oldest first.

        A damaged one is left out.
        """
        with self._database.reading() as db:
            entries = events.latest(db, device_id, limit)
        if damaged := _damaged(entries):
            LOG.warning(
                'The history entries %s in %s are damaged, and are not shown.',
                damaged,
                self.folder,
            )
        return [entry for entry in entries.values() if entry]

    def unsent(
        self, channel: Channel, limit: int = 100
    ) -> dict[int, records.HistoryEntry]:
        """Return the oldest entries that a channel has to send, by number.

        A damaged one is taken out of the queue, which it would block.
        """
        while True:
            with self._database.reading() as db:
                entries = events.unsent(db, channel, limit)
            if not (damaged := _damaged(entries)):
                return {
                    number: entry for number, entry in entries.items() if entry
                }
            with self._database.writing() as db:
                if channel is Channel.AUDIT:
                    events.set_aside(db, damaged)
                else:
                    events.dequeue(db, channel, damaged)
            LOG.error(
                'The history entries %s in %s are damaged, and will not be '
                'sent to the channel %s. They stay in the table events.',
                damaged,
                self.folder,
                channel,
            )

    def count_unsent(self, channel: Channel) -> int:
        with self._database.reading() as db:
            return events.count_unsent(db, channel)

    def mark_sent(self, channel: Channel, numbers: Iterable[int]) -> None:
        if numbers := list(numbers):
            with self._database.writing() as db:
                events.dequeue(db, channel, numbers)

    def audit_progress(self) -> events.AuditProgress:
        with self._database.reading() as db:
            return events.audit_progress(db)

    def audit_again(self, after: int) -> None:
        """Queue for the audit trail every entry with a higher number."""
        with self._database.writing() as db:
            events.requeue(db, Channel.AUDIT, after)

    def prune(self, before: str) -> int:
        """Delete the history from before a time.

        What is unsent stays, and so does a use that was not finished by then.
        """
        with self._database.reading() as db:
            numbers = compat.run_blocking(events.prunable, db, before)
        count = 0
        for start in range(0, len(numbers), _PRUNE_BATCH):
            with self._database.writing() as db:
                count += events.delete(
                    db, numbers[start : start + _PRUNE_BATCH]
                )
        return count

    @contextlib.contextmanager
    def lock(self, *addresses: str) -> Iterator[None]:
        """Hold devices' locks, between reading a record and acting on it."""
        with contextlib.ExitStack() as held:
            for address in sorted(set(addresses)):
                held.enter_context(self._locks.record(address))
            yield

    def working(self, address: str) -> contextlib.AbstractContextManager[int]:
        """Take a device's work lock, and yield the lock's file descriptor.

        A program that inherits the descriptor keeps the lock if the cleaner is
        killed, so no server is given a device that an orphan is still erasing.
        """
        return self._locks.work(address)

    def is_worked_on(self, address: str) -> bool:
        return self._locks.is_worked_on(address)


def _damaged(entries: events.Entries) -> list[int]:
    return [number for number, entry in entries.items() if not entry]


def _stamp(db: sqlite3.Connection) -> bytes:
    stamp: bytes = db.execute('SELECT value FROM stamp').fetchone()[0]
    return stamp


def _replace(
    db: sqlite3.Connection, device: records.Device
) -> tuple[records.Device | None, str]:
    """Write a record. Return the one that it replaces, and its own text."""
    query = 'SELECT record FROM devices WHERE id = ?'
    if row := db.execute(query, (device.id,)).fetchone():
        old = serialization.load_device(row[0])
        _check_events(old.state, device)
        text = serialization.dump_over(row[0], device)
    else:
        old = None
        _check_events(transitions.INITIAL, device)
        text = serialization.dump(device)
    db.execute('REPLACE INTO devices VALUES (?, ?)', (device.id, text))
    return old, text


def _check_events(stored: transitions.State, device: records.Device) -> None:
    state = stored
    for event in device.unsaved_events:
        state = transitions.next_state(state, event)
    if state is not device.state:
        raise transitions.IllegalTransition(
            f'No event has taken device {device.address} from {stored} to '
            f'{device.state}.'
        )
