"""Storing the hosts' events, and keeping the table of uses true to them.

Writers take turns, because one drive's events can come from several hosts and
through several API workers. Readers never wait.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
import contextlib
import dataclasses
import datetime
import hashlib
import itertools
import json
from typing import Any

from oslo_db import api as db_api
from oslo_utils import timeutils
import sqlalchemy as sa

from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import rows
from nova_plugin.one_time_use.audit import tables
from nova_plugin.one_time_use.audit import uses
from nova_plugin.one_time_use.audit.entries import Entry

_PRUNE_INTERVAL = datetime.timedelta(days=1)
_DRIVES_PRUNED_AT_ONCE = 5
_NEVER = datetime.datetime(1970, 1, 1)
# Older versions of SQLite take at most 999 parameters.
_IDS_AT_ONCE = 500

# Galera reports a conflict between writers on two servers as a deadlock.
_retry_on_deadlock = db_api.wrap_db_retry(
    retry_interval=0.1, max_retries=5, retry_on_deadlock=True
)


@dataclasses.dataclass(frozen=True)
class _History:
    """Stored entries of one drive."""

    #: The entries of each of the drive's records, in order.
    by_device: Mapping[str, Sequence[Entry]]
    #: The row of each entry in the table of events, by the entry's id.
    arrivals: Mapping[str, int]


@_retry_on_deadlock
def record(engine: sa.Engine, sent: Sequence[Entry]) -> None:
    """Store the entries that are not stored yet, all or none."""
    if not sent:
        return
    with _writing(engine) as db:
        new: dict[str, list[Entry]] = {}
        for entry in _insert(db, sent):
            new.setdefault(entry.device_id, []).append(entry)
        drives = {
            _update_device(db, device_id, arrived)
            for device_id, arrived in new.items()
        }
        for drive in sorted(drives):
            _derive(db, drive)


@_retry_on_deadlock
def prune(engine: sa.Engine, cutoff: datetime.datetime) -> None:
    """Drop the finished uses from before a time, of the drives that are due.

    Each drive is due once a day, and a call takes only a few of them.
    """
    now = timeutils.utcnow()
    devices = tables.devices
    due = (
        sa.select(devices.c.drive)
        .where(devices.c.pruned_at < now - _PRUNE_INTERVAL)
        .order_by(devices.c.pruned_at)
        .limit(_DRIVES_PRUNED_AT_ONCE)
    )
    with engine.connect() as db:
        drives = set(db.scalars(due))
    for drive in drives:
        with _writing(engine) as db:
            _prune_drive(db, drive, cutoff)
            db.execute(
                devices.update()
                .where(devices.c.drive == drive)
                .values(pruned_at=now)
            )


@contextlib.contextmanager
def _writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.begin() as db:
        # MySQL takes its snapshot at the first read, so this has to be first.
        writes = tables.trail.c.writes
        db.execute(tables.trail.update().values(writes=writes + 1))
        yield db


def _insert(db: sa.Connection, sent: Sequence[Entry]) -> list[Entry]:
    """Store the new entries, and return them."""
    events = tables.events
    new = {entry.id: entry for entry in sent}
    stored = sa.select(events.c.id).where(events.c.id.in_(new))
    for entry_id in db.scalars(stored).all():
        del new[entry_id]
    if new:
        db.execute(
            events.insert().values(received_at=timeutils.utcnow()),
            [
                {
                    'id': entry.id,
                    'device_id': entry.device_id,
                    'host': entry.host,
                    'record': json.dumps(entry.record),
                }
                for entry in new.values()
            ],
        )
    return list(new.values())


def _update_device(
    db: sa.Connection, device_id: str, arrived: Sequence[Entry]
) -> str:
    """Note a record's new entries, and return its drive."""
    devices = tables.devices
    is_this = devices.c.id == device_id
    old = db.execute(devices.select().where(is_this)).first()
    numbers = [old.last_number if old else 0, *(e.number for e in arrived)]
    values: dict[str, Any] = {
        'drive': _drive_of(arrived) or (old.drive if old else device_id),
        'last_number': max(numbers),
        'is_in_order': (not old or old.is_in_order)
        and all(a < b for a, b in itertools.pairwise(numbers)),
    }
    if not old or old.drive != values['drive']:
        # The serial is new, and all of the device's uses get it.
        values['derive_from'] = 0
    if old:
        db.execute(devices.update().where(is_this), values)
    else:
        db.execute(
            devices.insert(), {'id': device_id, 'pruned_at': _NEVER, **values}
        )
    return str(values['drive'])


def _drive_of(arrived: Sequence[Entry]) -> str | None:
    if not (serial := entries.serial_of(arrived)):
        return None
    latest = arrived[-1].record
    # The functions of one card share its serial.
    function = latest['address'].rpartition('.')[2]
    identity = json.dumps([latest['model'], serial, function])
    return hashlib.sha256(identity.encode()).hexdigest()


def _records_of(db: sa.Connection, drive: str) -> Sequence[Any]:
    devices = tables.devices
    query = devices.select().where(devices.c.drive == drive)
    return db.execute(query.order_by(devices.c.id)).all()


def _derive(db: sa.Connection, drive: str) -> None:
    """Derive a drive's uses again: usually the latest, or else all of them."""
    records = _records_of(db, drive)
    is_simple = len(records) == 1 and records[0].is_in_order
    start = records[0].derive_from if is_simple else 0
    history = _load(db, [record.id for record in records], start)
    derived = uses.derive(list(history.by_device.values()))
    _store_uses(db, history, derived, start)
    if is_simple and len(derived) > 1:
        # The last use may yet turn out to be a failed claim, which would
        # reopen the one before it. All earlier ones are final.
        db.execute(
            tables.devices.update()
            .where(tables.devices.c.id == records[0].id)
            .values(derive_from=history.arrivals[derived[-2].first.id])
        )


def _load(
    db: sa.Connection, device_ids: Collection[str], start: int = 0
) -> _History:
    events = tables.events
    by_device = {}
    arrivals: dict[str, int] = {}
    for device_id in device_ids:
        found = db.execute(
            events.select()
            .where(events.c.device_id == device_id, events.c.arrival >= start)
            .order_by(events.c.arrival)
        ).all()
        arrivals |= {row.id: row.arrival for row in found}
        by_device[device_id] = entries.in_order(
            Entry.parse(row.host, json.loads(row.record)) for row in found
        )
    return _History(by_device, arrivals)


def _store_uses(
    db: sa.Connection,
    history: _History,
    derived: Sequence[uses.Use],
    start: int = 0,
) -> None:
    """Replace the stored uses of a history, writing only what has changed."""
    table = tables.uses
    stored = {
        row.id: row
        for row in db.execute(
            sa.select(table.c.started_at, table.c.id, table.c.record).where(
                table.c.device_id.in_(history.by_device),
                table.c.arrival >= start,
            )
        )
    }
    changed = []
    for use in derived:
        old = stored.get(use.first.id)
        if use.server and not use.project:
            use.project = _project_of(db, use.server, old)
        row = rows.of(use)
        if old and old.record == row['record']:
            del stored[old.id]
        else:
            changed.append(row | {'arrival': history.arrivals[use.first.id]})
    if stored:
        db.execute(
            table.delete().where(
                table.c.started_at == sa.bindparam('old_start'),
                table.c.id == sa.bindparam('old_id'),
            ),
            [
                {'old_start': old.started_at, 'old_id': old.id}
                for old in stored.values()
            ],
        )
    if changed:
        db.execute(table.insert(), changed)


def _project_of(db: sa.Connection, server: str, old: Any) -> str | None:
    """Find the project of a server whose host has not learnt it.

    Nova forgets a deleted server, so a project that was found before is kept.
    """
    before = json.loads(old.record) if old else {}
    if before.get('instance_id') == server and before['project_id']:
        return str(before['project_id'])
    mappings = tables.instance_mappings
    project: str | None = db.scalar(
        sa.select(mappings.c.project_id).where(
            mappings.c.instance_uuid == server
        )
    )
    return project


def _prune_drive(
    db: sa.Connection, drive: str, cutoff: datetime.datetime
) -> None:
    history = _load(db, [record.id for record in _records_of(db, drive)])
    derived = uses.derive(list(history.by_device.values()))
    horizon = uses.horizon(derived, cutoff)
    dropped = {
        entry.id
        for record_entries in history.by_device.values()
        for entry in itertools.takewhile(
            lambda entry: entry.time < horizon, record_entries
        )
    }
    if not dropped:
        return
    events, trail = tables.events, tables.trail
    arrivals = sorted(history.arrivals[entry_id] for entry_id in dropped)
    for first in range(0, len(arrivals), _IDS_AT_ONCE):
        some = arrivals[first : first + _IDS_AT_ONCE]
        db.execute(events.delete().where(events.c.arrival.in_(some)))
    kept = [use for use in derived if use.first.id not in dropped]
    _store_uses(db, history, kept)
    before = trail.c.dropped_before
    db.execute(
        trail.update()
        .where(before.is_(None) | (before < cutoff))
        .values(dropped_before=cutoff)
    )
