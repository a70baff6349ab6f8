"""Dropping the finished uses that have reached the limit of their age."""

from collections.abc import Iterable
import datetime
import itertools

from oslo_utils import timeutils
import sqlalchemy as sa

from nova_plugin.one_time_use.audit import stored
from nova_plugin.one_time_use.audit import tables
from nova_plugin.one_time_use.audit import uses

_PRUNE_INTERVAL = datetime.timedelta(days=1)
_DRIVES_PRUNED_AT_ONCE = 5
# Older versions of SQLite take at most 999 parameters.
_IDS_AT_ONCE = 500


@stored.retry_on_deadlock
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
        with stored.writing(engine) as db:
            _prune_drive(db, drive, cutoff)
            db.execute(
                devices.update()
                .where(devices.c.drive == drive)
                .values(pruned_at=now)
            )


def _prune_drive(
    db: sa.Connection, drive: str, cutoff: datetime.datetime
) -> None:
    history = stored.load(db, stored.records_of(db, drive))
    derived = history.derive()
    horizon = _horizon(derived, cutoff)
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
    stored.store_uses(db, history, kept)
    before = trail.c.dropped_before
    db.execute(
        trail.update()
        .where(before.is_(None) | (before < cutoff))
        .values(dropped_before=cutoff)
    )


def _horizon(
    derived: Iterable[uses.Use], cutoff: datetime.datetime
) -> datetime.datetime:
    """Return the time before which entries can go, leaving no use in part.

    It is no later than the cutoff, or than the start of an unfinished use.
    """
    earliest = cutoff
    for use in sorted(derived, key=lambda use: use.first.time, reverse=True):
        # Such a use ends with the first entry of the next, and can go alone.
        limit = cutoff if use.last_time == use.reused_at else earliest
        if not use.is_finished or use.last_time >= limit:
            earliest = min(earliest, use.first.time)
    return earliest
