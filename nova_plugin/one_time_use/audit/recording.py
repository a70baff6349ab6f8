"""Storing the hosts' events, and keeping the table of uses true to them."""

from collections.abc import Mapping, Sequence
import datetime
import hashlib
import itertools
import json
from typing import Any

from oslo_utils import timeutils
import sqlalchemy as sa

from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import stored
from nova_plugin.one_time_use.audit import tables
from nova_plugin.one_time_use.audit.entries import Entry
from nova_plugin.one_time_use.audit.tables import Presence

_NEVER = datetime.datetime(1970, 1, 1)


@stored.retry_on_deadlock
def record(engine: sa.Engine, sent: Sequence[Entry]) -> None:
    """Store the entries that are not stored yet, all or none."""
    if not sent:
        return
    with stored.writing(engine) as db:
        new: dict[str, list[Entry]] = {}
        for entry in _insert(db, sent):
            new.setdefault(entry.device_id, []).append(entry)
        drives = {
            _update_device(db, device_id, arrived)
            for device_id, arrived in new.items()
        }
        for drive in sorted(drives):
            _derive(db, drive)


def changes_of_presence(
    engine: sa.Engine, host: str, listed: Mapping[str, bool]
) -> dict[str, Presence]:
    """Compare a host's list of its records with what it listed before."""
    devices, host = tables.devices, host.lower()
    query = sa.select(devices.c.id, devices.c.host, devices.c.presence).where(
        (devices.c.host == host) | devices.c.id.in_(listed)
    )
    with engine.connect() as db:
        known = db.execute(query).all()
    said = {
        device_id: Presence.PRESENT if is_present else Presence.ABSENT
        for device_id, is_present in listed.items()
    }
    return {
        row.id: presence
        for row in known
        if (presence := said.get(row.id, Presence.FORGOTTEN)) != row.presence
        or row.host != host
    }


@stored.retry_on_deadlock
def note_presence(
    engine: sa.Engine, host: str, listed: Mapping[str, bool]
) -> None:
    """Note which devices have left a host, and follow their drives."""
    if not (changes := changes_of_presence(engine, host, listed)):
        return
    devices = tables.devices
    with stored.writing(engine) as db:
        for device_id, presence in changes.items():
            db.execute(
                devices.update()
                .where(devices.c.id == device_id)
                .values(host=host.lower(), presence=presence.value)
            )
        drives = sa.select(devices.c.drive).where(devices.c.id.in_(changes))
        for drive in sorted(set(db.scalars(drives))):
            _derive(db, drive)


def _insert(db: sa.Connection, sent: Sequence[Entry]) -> list[Entry]:
    """Store the new entries, and return them."""
    events = tables.events
    new = {entry.id: entry for entry in sent}
    known = sa.select(events.c.id).where(events.c.id.in_(new))
    for entry_id in db.scalars(known).all():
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
        values.update(
            id=device_id,
            host=arrived[-1].host.lower(),
            presence=Presence.PRESENT.value,
            pruned_at=_NEVER,
        )
        db.execute(devices.insert(), values)
    return str(values['drive'])


def _drive_of(arrived: Sequence[Entry]) -> str | None:
    if not (serial := entries.serial_of(arrived)):
        return None
    latest = arrived[-1].record
    # The functions of one card share its serial.
    function = latest['address'].rpartition('.')[2]
    identity = json.dumps([latest['model'], serial, function])
    return hashlib.sha256(identity.encode()).hexdigest()


def _derive(db: sa.Connection, drive: str) -> None:
    """Derive a drive's uses again: usually the latest, or else all of them."""
    records = stored.records_of(db, drive)
    is_simple = len(records) == 1 and records[0].is_in_order
    start = records[0].derive_from if is_simple else 0
    history = stored.load(db, records, start)
    derived = history.derive()
    stored.store_uses(db, history, derived, start)
    if is_simple and len(derived) > 1:
        # The last use may yet turn out to be a failed claim, which would
        # reopen the one before it. All earlier ones are final.
        db.execute(
            tables.devices.update()
            .where(tables.devices.c.id == records[0].id)
            .values(derive_from=history.arrivals[derived[-2].first.id])
        )
