"""Measures a page of the audit trail with 100,000 events and with 10,000.

Both trails are of the same simulated fleet, and one goes back ten times as
far. They are in a MariaDB server that this starts.
"""

from collections.abc import Iterator
import dataclasses
import datetime
import functools
import itertools
import json
import random
from typing import Any
import uuid

from oslo_db.sqlalchemy import engines
import prettytable
import sqlalchemy as sa

from benchmarks import arguments
from benchmarks import timing
from cloud_sandbox import mariadb
from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import hosts
from nova_plugin.one_time_use.audit import listing
from nova_plugin.one_time_use.audit import recording
from nova_plugin.one_time_use.audit import schema
from nova_plugin.one_time_use.audit import tables

_SIZES = (10_000, 100_000)
_TARGET = 1.5
_CALLS = 60
# With these, the smaller trail fills a page under every filter but --server.
_PAGE = 100
_DRIVES, _HOSTS, _PROJECTS = 20, 5, 5
_END = datetime.datetime(2026, 12, 1)
_DAY = datetime.timedelta(days=1)
_CYCLE = (
    ('in-use', 'claimed'),
    ('dirty', 'vacated'),
    ('cleaning', 'clean-started'),
    ('returning', 'clean-succeeded'),
    ('available', 'returned'),
)


def _use(
    drive: int, day: int, start: datetime.datetime
) -> list[entries.Entry]:
    """Return the entries of a use of up to a day, with its erase."""
    end = start + datetime.timedelta(seconds=random.randint(60, 86_000))
    return [
        entries.Entry.parse(
            f'compute{drive % _HOSTS}',
            {
                'id': str(uuid.uuid4()),
                'number': day * len(_CYCLE) + step + 1,
                'device_id': str(uuid.UUID(int=drive)),
                'time': entries.format_time(end if step else start),
                'old_state': _CYCLE[step - 1][0],
                'state': state,
                'events': [event],
                'reason_code': None,
                'reason_details': {},
                'address': f'0000:{drive:02x}:00.0',
                'model': '1b36:0010',
                'serial': f'S{drive}',
                'instance_id': f'server-{drive}-{day}',
                'project_id': f'project-{(drive + day) % _PROJECTS}',
                'erased': step > 2,
                'clean': {'result': 'succeeded'} if step == 3 else None,
            },
        )
        for step, (state, event) in enumerate(_CYCLE)
    ]


@dataclasses.dataclass
class _Trail:
    engine: sa.Engine
    #: Each drive is used once a day.
    days: int

    @classmethod
    def filled(cls, url: str, events: int) -> '_Trail':
        trail = cls(
            engines.create_engine(url, mysql_sql_mode='TRADITIONAL'),
            events // _DRIVES // len(_CYCLE),
        )
        with trail.engine.begin() as db:
            db.execute(sa.text('CREATE TABLE host_mappings (host TEXT)'))
            db.execute(
                tables.host_mappings.insert(),
                [{'host': f'compute{host}'} for host in range(_HOSTS)],
            )
        schema.upgrade(trail.engine)
        for first, drive in itertools.product(
            range(0, trail.days, 20), range(_DRIVES)
        ):
            trail.record(drive, range(first, first + 20))
        return trail

    def record(self, drive: int, days: range) -> None:
        sent = [
            entry
            for day in days
            for entry in _use(drive, day, _END - (self.days - day) * _DAY)
        ]
        recording.record(self.engine, sent)

    def queries(self) -> dict[str, listing.Query]:
        middle = _END - self.days / 2 * _DAY + _DAY / 2
        page = functools.partial(listing.Query, _PAGE)
        project = {'project_id': 'project-1'}
        return {
            'No filter': page(),
            'A page from the middle': page(marker=listing.Marker(middle, '')),
            '--project': page(project),
            '--server': page({'instance_id': 'server-7-50'}),
            '--serial': page({'serial': 'S7'}),
            '--host': page({'host': 'compute2'}),
            '--since, the middle': page(since=middle),
            '--since, the last day': page(since=_END - _DAY),
            '--until': page(until=middle),
            '--since and --until': page(since=middle, until=middle + 2 * _DAY),
            '--project and --since': page(project, since=middle),
            'A project with no use': page({'project_id': 'none'}),
        }

    def read(self, query: listing.Query) -> listing.Page:
        """Do the work of one request, without Nova's WSGI layers."""
        schema.check(self.engine)
        hosts.unheard(self.engine)
        return listing.page(self.engine, query)


def _rows(trails: list[_Trail]) -> Iterator[dict[str, Any]]:
    def row(measure: str, calls: list[Any]) -> dict[str, Any]:
        few, many = (s * 1000 for s in timing.medians(calls, _CALLS))
        return {
            'measure': measure,
            'ms_with_10000': round(few, 2),
            'ms_with_100000': round(many, 2),
            'ratio': round(many / few, 2),
            'met': many <= few * _TARGET,
        }

    for name in trails[0].queries():
        calls = [
            functools.partial(trail.read, trail.queries()[name])
            for trail in trails
        ]
        few, many = (len(call().uses) for call in calls)
        yield row(f'{name} ({few} and {many} uses)', calls)

    def record_next_use(trail: _Trail, days: Iterator[int]) -> None:
        day = next(days)
        trail.record(0, range(day, day + 1))

    yield row(
        'Storing one more use',
        [
            functools.partial(
                record_next_use, trail, itertools.count(trail.days)
            )
            for trail in trails
        ],
    )


def main() -> None:
    as_json = arguments.parse(arguments.parser('history')).json
    random.seed(0)
    with mariadb.temporary() as create:
        trails = [_Trail.filled(create(f'trail{n}'), n) for n in _SIZES]
        rows = list(_rows(trails))
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    table = prettytable.PrettyTable(
        ['Measure', '10,000, ms', '100,000, ms', 'Ratio', f'<= {_TARGET}'],
        align='r',
    )
    table.align['Measure'] = 'l'
    for *figures, is_met in (row.values() for row in rows):
        table.add_row([*figures, 'yes' if is_met else 'NO'])
    print(table)


if __name__ == '__main__':
    main()
