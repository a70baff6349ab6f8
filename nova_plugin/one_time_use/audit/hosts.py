"""Which compute hosts may have events that the audit trail lacks.

Only the API database is read, so a cell that is down makes no difference.
"""

import dataclasses
import datetime
import enum
from typing import Any

from oslo_db import api as db_api
from oslo_db import exception as db_exception
from oslo_utils import timeutils
import sqlalchemy as sa

from nova_plugin.one_time_use.audit import tables
from nova_plugin.one_time_use.audit.entries import Summary

#: A host that has a ledger reports every minute, so it has missed several.
SILENCE = datetime.timedelta(minutes=5)
#: Any other reports every five minutes, and may have been given devices since.
SILENCE_WITHOUT_LEDGER = datetime.timedelta(minutes=15)


class Status(enum.StrEnum):
    NEVER_HEARD = 'never-heard'
    SILENT = 'silent'
    #: It reports, but it has events that are not stored yet.
    BEHIND = 'behind'
    #: Its ledger was lost, restored or damaged, perhaps with unsent events.
    LOST_EVENTS = 'lost-events'


@dataclasses.dataclass(frozen=True)
class Unheard:
    host: str
    status: Status
    heard_at: datetime.datetime | None = None
    unsent: int | None = None
    #: Events from before this time may be missing for good.
    lost_before: datetime.datetime | None = None


def is_mapped(engine: sa.Engine, host: str) -> bool:
    """Say whether a host is one of this cloud's."""
    mappings = tables.host_mappings
    with engine.connect() as db:
        query = mappings.select().where(mappings.c.host == host)
        return db.execute(query).first() is not None


def progress(engine: sa.Engine, host: str) -> tuple[int, int]:
    """Return a host's last stored number, and its count of damaged entries."""
    hosts = tables.hosts
    query = hosts.select().where(hosts.c.host == host.lower())
    with engine.connect() as db:
        row = db.execute(query).first()
    return (row.last_sent, row.damaged) if row else (0, 0)


@db_api.wrap_db_retry(
    retry_interval=0.1,
    max_retries=5,
    retry_on_deadlock=True,
    exception_checker=lambda exc: isinstance(
        exc, db_exception.DBDuplicateEntry
    ),
)
def note_report(
    engine: sa.Engine,
    host: str,
    summary: Summary,
    has_lost_events: bool = False,
) -> None:
    hosts = tables.hosts
    now = timeutils.utcnow().replace(microsecond=0)
    values = {
        'host': host.lower(),
        'heard_at': now,
        'has_ledger': summary.has_ledger,
        'unsent': summary.unsent,
        'last_sent': summary.last_sent,
        'damaged': summary.damaged,
    }
    if has_lost_events:
        values['lost_before'] = now
    update = hosts.update().where(hosts.c.host == host.lower())
    with engine.begin() as db:
        is_known = db.execute(update, values).rowcount
    if not is_known:
        # In one transaction, two new hosts would deadlock on MySQL's gap lock.
        with engine.begin() as db:
            db.execute(hosts.insert(), values)


def unheard(
    engine: sa.Engine,
    only: str | None = None,
    since: datetime.datetime | None = None,
) -> list[Unheard]:
    """Return the hosts whose part of the trail may be incomplete, by name.

    :param since: A loss from before this time does not count.
    """
    with engine.connect() as db:
        mapped = {
            name.lower(): name
            for name in db.scalars(tables.host_mappings.select())
        }
        reports = {row.host: row for row in db.execute(tables.hosts.select())}
    # A host that has been deleted matters only if it left events unsent.
    names = {
        key: key
        for key, row in reports.items()
        if row.unsent or _lost_before(row, since)
    } | mapped
    now = timeutils.utcnow()
    found = (
        _judge(name, reports.get(key), now, since)
        for key, name in sorted(names.items())
        if only is None or key == only.lower()
    )
    return [host for host in found if host]


def _judge(
    host: str,
    report: Any,
    now: datetime.datetime,
    since: datetime.datetime | None,
) -> Unheard | None:
    if report is None:
        return Unheard(host, Status.NEVER_HEARD)
    lost_before = _lost_before(report, since)
    silence = SILENCE if report.has_ledger else SILENCE_WITHOUT_LEDGER
    if now - report.heard_at > silence:
        status = Status.SILENT
    elif report.unsent:
        status = Status.BEHIND
    elif lost_before:
        status = Status.LOST_EVENTS
    else:
        return None
    return Unheard(host, status, report.heard_at, report.unsent, lost_before)


def _lost_before(
    report: Any, since: datetime.datetime | None
) -> datetime.datetime | None:
    moment: datetime.datetime | None = report.lost_before
    return None if moment and since and moment < since else moment
