"""The ledger's history, and the outbox of the entries that are not sent yet.

Each function works in its caller's transaction.
"""

from collections.abc import Iterable
import datetime
import sqlite3
from typing import NamedTuple
import uuid

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.store import integrity
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.transitions import State

#: Entries by number. One that is damaged is None.
Entries = dict[int, records.HistoryEntry | None]

# Read as text, a record that is not UTF-8 would fail the whole query.
_COLUMNS = 'id, CAST(record AS BLOB)'
# The queue of the entries that the audit trail lacks because they are damaged.
_DAMAGED = 'audit-damaged'


class AuditProgress(NamedTuple):
    #: The highest number that the audit trail has stored, or 0.
    last_sent: int
    unsent: int
    #: How many entries can never be sent.
    damaged: int


def record_change(
    db: sqlite3.Connection,
    old: records.Device | None,
    device: records.Device,
    user_id: str | None,
    clean: records.CleanAttempt | None,
) -> None:
    """Add an entry for a change of a record, if the change is worth one."""
    if (
        user_id
        or clean
        or _summary(old) != _summary(device)
        # A first reading is no change. Its entry would repeat the last reason,
        # such as an operator's release, under a new time.
        or _firmware(old) not in (None, _firmware(device))
    ):
        _append(db, _history_entry(old, device, user_id, clean))


def latest(db: sqlite3.Connection, device_id: str, limit: int) -> Entries:
    """Return a device's latest entries, the oldest first."""
    rows = db.execute(
        f'SELECT {_COLUMNS} FROM events WHERE device = ? '
        f'ORDER BY id DESC LIMIT ?',
        (device_id, limit),
    ).fetchall()
    return {number: _load(stored) for number, stored in reversed(rows)}


def unsent(db: sqlite3.Connection, channel: Channel, limit: int) -> Entries:
    rows = db.execute(
        f'SELECT {_COLUMNS} FROM outbox JOIN events ON id = event '
        f'WHERE channel = ? ORDER BY event LIMIT ?',
        (channel, limit),
    ).fetchall()
    entries = {number: _load(stored) for number, stored in rows}
    return {
        number: entry if entry and _is_for(channel, entry) else None
        for number, entry in entries.items()
    }


def count_unsent(db: sqlite3.Connection, channel: str) -> int:
    query = 'SELECT count(*) FROM outbox WHERE channel = ?'
    count: int = db.execute(query, (channel,)).fetchone()[0]
    return count


def dequeue(
    db: sqlite3.Connection, channel: Channel, numbers: Iterable[int]
) -> None:
    db.executemany(
        'DELETE FROM outbox WHERE channel = ? AND event = ?',
        ((channel, number) for number in numbers),
    )


def set_aside(db: sqlite3.Connection, numbers: Iterable[int]) -> None:
    """Move damaged entries out of the audit trail's queue."""
    db.executemany(
        'UPDATE OR REPLACE outbox SET channel = ? '
        'WHERE channel = ? AND event = ?',
        ((_DAMAGED, Channel.AUDIT, number) for number in numbers),
    )


def audit_progress(db: sqlite3.Connection) -> AuditProgress:
    last_sent = db.execute(
        'SELECT id FROM events WHERE NOT EXISTS ('
        'SELECT 1 FROM outbox WHERE channel IN (?, ?) AND event = id'
        ') ORDER BY id DESC LIMIT 1',
        (Channel.AUDIT, _DAMAGED),
    ).fetchone()
    return AuditProgress(
        last_sent[0] if last_sent else 0,
        count_unsent(db, Channel.AUDIT),
        count_unsent(db, _DAMAGED),
    )


def requeue(db: sqlite3.Connection, channel: Channel, after: int) -> None:
    db.execute(
        'INSERT OR IGNORE INTO outbox SELECT ?, id FROM events WHERE id > ?',
        (channel, after),
    )


def prunable(db: sqlite3.Connection, before: str) -> list[int]:
    """Return the sent entries of the uses that were finished before a time."""
    rows = db.execute(
        """
        WITH finished AS (
            SELECT device, max(id) AS last FROM events
            WHERE time < :before AND CASE WHEN json_valid(record)
                THEN json_extract(record, '$.state') IN (:available, :retired)
            END
            GROUP BY device
        )
        SELECT id FROM events JOIN finished USING (device)
        WHERE id <= last AND time < :before
            AND id NOT IN (SELECT event FROM outbox WHERE channel != :damaged)
        ORDER BY id
        """,
        {
            'before': before,
            'damaged': _DAMAGED,
            'available': State.AVAILABLE,
            'retired': State.RETIRED,
        },
    )
    return [number for (number,) in rows]


def delete(db: sqlite3.Connection, numbers: Iterable[int]) -> int:
    return db.executemany(
        'DELETE FROM events WHERE id = ?', ((number,) for number in numbers)
    ).rowcount


def _is_for(channel: Channel, entry: records.HistoryEntry) -> bool:
    return bool(entry.clean) or channel is not Channel.CLEANS


def _load(stored: bytes) -> records.HistoryEntry | None:
    try:
        entry = serialization.load_history_entry(stored.decode())
        datetime.datetime.fromisoformat(entry.time)
    except integrity.BAD_RECORD:
        return None
    names = (entry.id, entry.device_id, entry.address, entry.model)
    return entry if all(isinstance(name, str) for name in names) else None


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
        device.erased,
        device.verified,
    )


def _firmware(device: records.Device | None) -> str | None:
    return (device and device.drive and device.drive.firmware) or None


def _append(db: sqlite3.Connection, entry: records.HistoryEntry) -> None:
    """Add an entry to the history, and to the outbox."""
    number = db.execute(
        'INSERT INTO events VALUES (NULL, ?, ?, ?)',
        (entry.device_id, entry.time, serialization.dump(entry)),
    ).lastrowid
    db.executemany(
        'INSERT INTO outbox VALUES (?, ?)',
        ((channel, number) for channel in Channel if _is_for(channel, entry)),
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
