"""Lists the devices and the services of 1,000 hosts, of which 200 are silent.

The SDK, the API, RabbitMQ, MariaDB and the hosts' RPC endpoint are real, and
share this machine. The hosts are simulated. This needs no sandbox.
"""

import dataclasses
import functools
import json
import random
import sys
import time

import prettytable

from benchmarks import arguments
from osc_plugin import resources
from osc_plugin import rollout
from osc_plugin import services
from tests.fleet import cloud
from tests.fleet import devices

_HOSTS = 1000
_SILENT = 200
_CELLS = 4
_TARGET_SECONDS = 10
_PAGE_SIZE = 1000
_REQUEST_SECONDS = 60


@dataclasses.dataclass(frozen=True)
class Row:
    measure: str
    seconds: float
    #: The hosts whose devices or status were not as simulated.
    wrong_hosts: int
    target_seconds: float | None

    @property
    def met(self) -> bool:
        in_time = self.seconds <= (self.target_seconds or float('inf'))
        return in_time and not self.wrong_hosts


def _host_names() -> list[str]:
    silent = random.Random(0).sample(range(_HOSTS), _SILENT)
    return [
        f'compute{number:04}{devices.SILENT if number in silent else ""}'
        for number in range(_HOSTS)
    ]


def _expected(host: str) -> list[str]:
    if devices.is_silent(host):
        return ['unreachable']
    return [view['id'] for view in devices.views_of(host)]


def _measure(
    api: cloud.Api,
    hosts: list[str],
    measure: str,
    page_size: int | None = None,
) -> Row:
    start = time.monotonic()
    found, silent = resources.OtuDevice.survey(
        api.compute, page_size=page_size
    )
    seconds = time.monotonic() - start
    told = {host: [status] for host, status in silent.items()}
    for device in found:
        told.setdefault(device.host, []).append(device.id)
    wrong = sum(told.pop(host, None) != _expected(host) for host in hosts)
    target = None if page_size else _TARGET_SECONDS
    return Row(measure, seconds, wrong + len(told), target)


def _measure_services(api: cloud.Api, hosts: list[str]) -> Row:
    start = time.monotonic()
    found = list(services.Service.of(api.compute))
    statuses = rollout.judge(found, expected=())
    seconds = time.monotonic() - start
    told: dict[str, list[str]] = {}
    for service, status in zip(found, statuses, strict=True):
        told.setdefault(service.host, []).append(status)
    wrong = sum(
        told.pop(host, None)
        != (['down'] if devices.is_silent(host) else ['ok', 'ok'])
        for host in hosts
    )
    measure = 'The list of services'
    return Row(measure, seconds, wrong + len(told), _TARGET_SECONDS)


def _table(rows: list[Row]) -> str:
    table = prettytable.PrettyTable(
        ['Measure', 'Seconds', 'Target', 'Wrong hosts', 'Met'], align='r'
    )
    table.align['Measure'] = 'l'
    for row in rows:
        target = f'<= {row.target_seconds}' if row.target_seconds else ''
        met = 'yes' if row.met else 'NO'
        table.add_row(
            [row.measure, f'{row.seconds:.1f}', target, row.wrong_hosts, met]
        )
    return str(table)


def main() -> None:
    as_json = arguments.parse(arguments.parser('fleet')).json
    hosts = _host_names()
    cells = {f'cell{cell}': hosts[cell::_CELLS] for cell in range(_CELLS)}
    with (
        cloud.Cloud(cells) as fleet,
        cloud.Api(fleet, _REQUEST_SECONDS) as api,
    ):
        measure = functools.partial(_measure, api, hosts)
        rows = [
            measure("A new API worker's first list"),
            measure('Its next list'),
            measure(f'In pages of {_PAGE_SIZE:,} devices', _PAGE_SIZE),
            _measure_services(api, hosts),
        ]
        # Until here, nothing has told the API which hosts might be silent.
        fleet.miss_heartbeats(list(filter(devices.is_silent, hosts)))
        rows.append(measure('When the silent hosts have missed heartbeats'))
    if as_json:
        figures = [dataclasses.asdict(row) | {'met': row.met} for row in rows]
        print(json.dumps(figures, indent=2))
    else:
        print(_table(rows))
    sys.exit(any(row.wrong_hosts for row in rows))


if __name__ == '__main__':
    main()
