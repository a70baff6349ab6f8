"""Measures a claim of a one-time-use device on small hosts and on large ones.

Nova's services and Placement run in this process, as in the functional tests.
The ledgers are real files. libvirt, the guests and the devices are simulated.
"""

import collections
from collections.abc import Callable
import contextlib
import dataclasses
import json
import logging
import sqlite3
import statistics
import sys
import time
from typing import Any, ClassVar
import unittest
from unittest import mock
import uuid

# This has to come before Nova's modules. It chooses Nova's threading model,
# and logs that to the standard output.
with contextlib.redirect_stdout(sys.stderr):
    from tests.functional.nova_plugin.one_time_use import otu

from nova.pci import manager
from nova.scheduler.client import report
import prettytable

from benchmarks import arguments
from nova_plugin.compute import resource_tracker
from nova_plugin.one_time_use.tracker import claims
from nova_plugin.one_time_use.tracker import report_client
from nova_plugin.one_time_use.tracker import selection

_CLAIMS = 7
_LIMIT = 1.5
_WHOLE, _OURS = 'A claim', "Outfitter's part"
# Outfitter's part is the time in its functions, less that in the functions of
# upstream Nova that they call.
_TIMED = (
    (selection, 'choose', 1),
    (claims.GuardedPciTracker, 'claim_instance', 1),
    (claims.GuardedPciTracker, 'save', 1),
    (report_client.ReportClient, 'update_from_provider_tree', 1),
    (resource_tracker.ResourceTracker, '_withheld', 1),
    (manager.PciDevTracker, 'claim_instance', -1),
    (manager.PciDevTracker, 'save', -1),
    (report.SchedulerReportClient, 'update_from_provider_tree', -1),
)

#: The time of each claim, by host and figure.
_Seconds = dict[tuple[str, str], list[float]]


@dataclasses.dataclass(frozen=True)
class _Size:
    events: int = 10_000
    devices: int = 2
    guests: int = 2


_SMALL = 'compute1'
_HOSTS = {
    _SMALL: _Size(),
    'compute2': _Size(events=100_000),
    'compute3': _Size(devices=32),
    'compute4': _Size(guests=200),
}
_COMPARISONS = (
    ('100,000 events, and 10,000', 'compute2', (_WHOLE, _OURS)),
    # Upstream Nova goes through every device's provider in each claim.
    ('32 devices, and 2', 'compute3', (_OURS,)),
    ('200 guests, and 2', 'compute4', (_WHOLE, _OURS)),
)


class _Cloud(otu.OtuTestCase):
    """The fixtures work only inside a test case."""

    # Nova deletes a test case's own attributes when it ends.
    seconds: ClassVar[_Seconds] = collections.defaultdict(list)

    def runTest(self) -> None:
        self._ours = 0.0
        for host, size in _HOSTS.items():
            self.start(host, count=size.devices, serials=True)
            self._add_guests(host, size.guests)
            self._add_events(host, size.events)
            self._cycle(host)
        self._start_timing()
        for turn in range(_CLAIMS):
            for host in list(_HOSTS)[:: -1 if turn % 2 else 1]:
                self._cycle(host)

    def _wait_for_state_change(self, server: Any, status: str) -> Any:
        # The fixture's five seconds are too few for a loaded machine.
        return super()._wait_for_state_change(server, status, max_retries=120)

    def _cycle(self, host: str) -> None:
        self.delete(self.boot(host=host))
        cleaner = self.cleaner(host)
        for device in cleaner.due():
            cleaner.process(device)

    def _add_guests(self, host: str, count: int) -> None:
        server = self.boot(self._create_flavor(vcpu=1), host=host)
        libvirt = self.libvirt_of(host)
        domain = libvirt.lookupByUUIDString(server['id'])
        for number in range(count - 1):
            xml = domain.XMLDesc(0).replace(server['id'], str(uuid.uuid4()))
            libvirt.createXML(xml.replace(domain.name(), f'guest{number}'), 0)

    def _add_events(self, host: str, count: int) -> None:
        """Copy a ledger's entries, and leave every copy in the outbox."""
        file = self.ledger(host).folder / 'ledger.sqlite'
        with contextlib.closing(sqlite3.connect(file)) as db, db:
            rows = db.execute('SELECT device, time, record FROM events')
            samples = rows.fetchall()
            db.executemany(
                'INSERT INTO events VALUES (NULL, ?, ?, ?)',
                (
                    samples[number % len(samples)]
                    for number in range(len(samples), count)
                ),
            )
            db.execute(
                "INSERT OR IGNORE INTO outbox SELECT 'audit', id FROM events"
            )

    def _start_timing(self) -> None:
        for owner, name, sign in _TIMED:
            timed = self._timed(getattr(owner, name), sign)
            self.enterContext(mock.patch.object(owner, name, timed))
        claim = resource_tracker.ResourceTracker.instance_claim

        def timed_claim(tracker: Any, *args: Any, **kwargs: Any) -> Any:
            self._ours, began = 0.0, time.perf_counter()
            result = claim(tracker, *args, **kwargs)
            whole = time.perf_counter() - began
            self.seconds[tracker.host, _WHOLE].append(whole)
            self.seconds[tracker.host, _OURS].append(self._ours)
            return result

        self.enterContext(
            mock.patch.object(
                resource_tracker.ResourceTracker, 'instance_claim', timed_claim
            )
        )

    def _timed(self, function: Callable[..., Any], sign: int) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            began = time.perf_counter()
            try:
                return function(*args, **kwargs)
            finally:
                self._ours += sign * (time.perf_counter() - began)

        return call


def _rows(seconds: _Seconds) -> list[dict[str, Any]]:
    rows = []
    for title, host, limited in _COMPARISONS:
        for figure in (_WHOLE, _OURS):
            small, large = (
                statistics.median(seconds[side, figure]) * 1000
                for side in (_SMALL, host)
            )
            has_target = figure in limited
            rows.append(
                {
                    'measure': f'{figure} with {title}, ms',
                    'small': round(small, 1),
                    'large': round(large, 1),
                    'ratio': round(large / small, 2),
                    'target': f'ratio <= {_LIMIT}' if has_target else '',
                    'met': large <= small * _LIMIT if has_target else None,
                }
            )
    return rows


def main() -> None:
    as_json = arguments.parse(arguments.parser('claims')).json
    logging.disable(logging.CRITICAL)
    cloud, result = _Cloud('runTest'), unittest.TestResult()
    cloud.run(result)
    # oslo.log's hook would hand an error to the logging that is disabled.
    sys.excepthook = sys.__excepthook__
    for _, traceback in result.errors + result.failures:
        sys.exit(traceback)
    rows = _rows(cloud.seconds)
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    table = prettytable.PrettyTable(list(map(str.title, rows[0])), align='r')
    table.align['Measure'] = 'l'
    for *values, met in map(dict.values, rows):
        table.add_row([*values, {True: 'yes', False: 'NO', None: ''}[met]])
    print(table)


if __name__ == '__main__':
    main()
