"""Reading a drive's stored events, and writing the uses derived from them.

Writers take turns, because one drive's events can come from several hosts and
through several API workers. Readers never wait.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
import contextlib
import dataclasses
import json
from typing import Any

from oslo_db import api as db_api
import sqlalchemy as sa

from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import rows
from nova_plugin.one_time_use.audit import tables
from nova_plugin.one_time_use.audit import uses
from nova_plugin.one_time_use.audit.entries import Entry

# Galera reports a conflict between writers on two servers as a deadlock.
retry_on_deadlock = db_api.wrap_db_retry(
    retry_interval=0.1, max_retries=5, retry_on_deadlock=True
)


@dataclasses.dataclass(frozen=True)
class History:
    """Stored entries of one drive."""

    #: The entries of each of the drive's records, in order.
    by_device: Mapping[str, Sequence[Entry]]
    #: The row of each entry in the table of events, by the entry's id.
    arrivals: Mapping[str, int]
    #: The ids of the records whose hosts no longer have the drive.
    gone: Collection[str]

    def derive(self) -> list[uses.Use]:
        return uses.derive(list(self.by_device.values()), self.gone)


@contextlib.contextmanager
def writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.begin() as db:
        # MySQL takes its snapshot at the first read, so this has to be first.
        writes = tables.trail.c.writes
        db.execute(tables.trail.update().values(writes=writes + 1))
        yield db


def records_of(db: sa.Connection, drive: str) -> Sequence[Any]:
    devices = tables.devices
    query = devices.select().where(devices.c.drive == drive)
    return db.execute(query.order_by(devices.c.id)).all()


def load(db: sa.Connection, records: Sequence[Any], start: int = 0) -> History:
    events = tables.events
    by_device = {}
    arrivals: dict[str, int] = {}
    for device_id in (record.id for record in records):
        found = db.execute(
            events.select()
            .where(events.c.device_id == device_id, events.c.arrival >= start)
            .order_by(events.c.arrival)
        ).all()
        arrivals |= {row.id: row.arrival for row in found}
        by_device[device_id] = entries.in_order(
            Entry.parse(row.host, json.loads(row.record)) for row in found
        )
    gone = {r.id for r in records if r.presence != tables.Presence.PRESENT}
    return History(by_device, arrivals, gone)


def store_uses(
    db: sa.Connection,
    history: History,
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
