"""Reading a page of uses, at a cost that does not grow with the history."""

from collections.abc import Sequence
import dataclasses
import datetime
import json
from typing import Any, Self
import uuid

import sqlalchemy as sa

from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import rows
from nova_plugin.one_time_use.audit import tables

#: The columns that a listing can be limited to, the most selective first.
FILTERS = ('instance_id', 'serial', 'project_id', 'host')

_USES = tables.uses


@dataclasses.dataclass(frozen=True)
class Marker:
    """A place in the order of uses. It stays valid if its use is dropped."""

    started_at: datetime.datetime
    id: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """:raises ValueError:"""
        time, _, use_id = text.partition('_')
        try:
            return cls(entries.parse_time(time), str(uuid.UUID(use_id)))
        except ValueError:
            raise ValueError(
                f'{text!r} is not the marker of a page.'
            ) from None

    def __str__(self) -> str:
        return f'{entries.format_time(self.started_at)}_{self.id}'


@dataclasses.dataclass(frozen=True)
class Query:
    limit: int
    #: A value for any of :data:`FILTERS`.
    filters: dict[str, str] = dataclasses.field(default_factory=dict)
    #: A use is listed if any of it lies in this period, whose ends count.
    since: datetime.datetime | None = None
    until: datetime.datetime | None = None
    marker: Marker | None = None


@dataclasses.dataclass(frozen=True)
class Page:
    uses: list[dict[str, Any]]
    #: None on the last page.
    next_marker: Marker | None
    #: The time before which finished uses may have been dropped.
    dropped_before: datetime.datetime | None


def page(engine: sa.Engine, query: Query) -> Page:
    """Return the uses that follow the query's marker, the oldest first."""
    found: list[Any] = []
    with engine.begin() as db:
        for select in _selects(query):
            # One use more than is shown tells whether there is another page.
            if wanted := query.limit + 1 - len(found):
                found += db.execute(select.limit(wanted))
        dropped_before = db.scalar(sa.select(tables.trail.c.dropped_before))
    shown = found[: query.limit]
    return Page(
        [rows.view(json.loads(row.record)) for row in shown],
        Marker(shown[-1].started_at, shown[-1].id)
        if len(found) > query.limit
        else None,
        dropped_before,
    )


def _selects(query: Query) -> Sequence[sa.Select[Any]]:
    """Return the statements whose rows, one after another, are the answer."""
    started_at = _USES.c.started_at
    select = (
        sa.select(started_at, _USES.c.id, _USES.c.record)
        .filter_by(**query.filters)
        .order_by(started_at, _USES.c.id)
    )
    if query.until:
        select = select.where(started_at <= query.until)
    if marker := query.marker:
        select = select.where(
            started_at >= marker.started_at,
            (started_at > marker.started_at) | (_USES.c.id > marker.id),
        )
    column = next((name for name in FILTERS if name in query.filters), None)
    in_order = _by_index(select, column) if column else select
    if not query.since:
        return [in_order]
    begun_since = in_order.where(started_at >= query.since)
    if marker and marker.started_at >= query.since:
        return [begun_since]
    begun_before = select.where(_spans(query.since))
    if column != 'instance_id':
        column = 'duration_class'
    return [_by_index(begun_before, column), begun_since]


def _spans(moment: datetime.datetime) -> sa.ColumnElement[bool]:
    """Match the uses that began before a moment, and had not ended by then."""
    columns = _USES.c
    had_begun = columns.started_at < moment
    return sa.or_(
        (columns.duration_class == rows.UNBOUNDED) & had_begun,
        *(
            (columns.duration_class == number)
            & (columns.started_at >= moment - longest)
            & had_begun
            for number, longest in enumerate(rows.DURATIONS)
        ),
    ) & (columns.ended_at.is_(None) | (columns.ended_at >= moment))


def _by_index(select: sa.Select[Any], column: str) -> sa.Select[Any]:
    # To save a sort, MySQL would often read the whole table in order instead.
    hint = f'FORCE INDEX ({_USES.name}_{column}_idx)'
    return select.with_hint(_USES, hint, 'mysql').with_hint(
        _USES, hint, 'mariadb'
    )
