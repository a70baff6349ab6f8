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

#: A host that has a ledger reports every minute, so it has missed several.
SILENCE = datetime.timedelta(minutes=5)


class Status(enum.StrEnum):
    NEVER_HEARD = 'never-heard'
    SILENT = 'silent'
    #: It reports, but it has events that are not stored yet.
    BEHIND = 'behind'


@dataclasses.dataclass(frozen=True)
class Unheard:
    host: str
    status: Status
    heard_at: datetime.datetime | None = None
    unsent: int | None = None


def is_mapped(engine: sa.Engine, host: str) -> bool:
    """Say whether a host is one of this cloud's."""
    mappings = tables.host_mappings
    with engine.connect() as db:
        query = mappings.select().where(mappings.c.host == host)
        return db.execute(query).first() is not None


@db_api.wrap_db_retry(
    retry_interval=0.1,
    max_retries=5,
    retry_on_deadlock=True,
    exception_checker=lambda exc: isinstance(
        exc, db_exception.DBDuplicateEntry
    ),
)
def note_report(
    engine: sa.Engine, host: str, has_ledger: bool, unsent: int
) -> None:
    hosts = tables.hosts
    values = {
        'host': host.lower(),
        'heard_at': timeutils.utcnow().replace(microsecond=0),
        'has_ledger': has_ledger,
        'unsent': unsent,
    }
    update = hosts.update().where(hosts.c.host == host.lower())
    with engine.begin() as db:
        is_known = db.execute(update, values).rowcount
    if not is_known:
        # In one transaction, two new hosts would deadlock on MySQL's gap lock.
        with engine.begin() as db:
            db.execute(hosts.insert(), values)


def unheard(engine: sa.Engine, only: str | None = None) -> list[Unheard]:
    """Return the hosts whose part of the trail may be incomplete, by name."""
    with engine.connect() as db:
        mapped = {
            name.lower(): name
            for name in db.scalars(tables.host_mappings.select())
        }
        reports = {row.host: row for row in db.execute(tables.hosts.select())}
    # A host that has been deleted matters only if it left events unsent.
    names = {key: key for key, row in reports.items() if row.unsent} | mapped
    now = timeutils.utcnow()
    found = (
        _judge(name, reports.get(key), now)
        for key, name in sorted(names.items())
        if only is None or key == only.lower()
    )
    return [host for host in found if host]


def _judge(host: str, report: Any, now: datetime.datetime) -> Unheard | None:
    if report is None:
        return Unheard(host, Status.NEVER_HEARD)
    if report.has_ledger and now - report.heard_at > SILENCE:
        return Unheard(host, Status.SILENT, report.heard_at, report.unsent)
    if report.unsent:
        return Unheard(host, Status.BEHIND, report.heard_at, report.unsent)
    return None
