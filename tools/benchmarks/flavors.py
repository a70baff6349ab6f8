"""Measures explaining a flavor on 1,000 hosts, and checking many flavors.

Nova's API and scheduler and Placement run in this process, on SQLite, as in
the functional tests. The hosts are only records. This needs no sandbox.
"""

from collections.abc import Iterator
import contextlib
import functools
import json
import logging
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
from typing import Any, ClassVar
import unittest
import uuid

# This has to come before Nova's modules. It chooses Nova's threading model,
# and logs that to the standard output.
with contextlib.redirect_stdout(sys.stderr):
    from tests.functional.nova_plugin.extra_specs import mixed_cloud

from nova import context
from nova import exception
from nova import objects
from nova.scheduler import rpcapi
import yaml

from benchmarks import arguments
from benchmarks import report
from benchmarks import timing
from nova_plugin.api import boot_request
from nova_plugin.api import extra_spec_validation

_HOSTS = 1000
_FLAVORS = 1000
_UNKNOWN_KEYS = 6440
_RUNS = 5
_INVENTORY = {'VCPU': 8, 'PCPU': 8, 'MEMORY_MB': 65536, 'DISK_GB': 1000}
# Each request's specs, and its verdict.
_REQUESTS = {
    'Every host fits': ({}, 'now'),
    'Every host fits, pinned': (mixed_cloud.PINNED, 'now'),
    'A filter rejects all': ({'ssd': 'true'}, 'never'),
    'NUMA rejects all': ({'hw:mem_page_size': '1GB'}, 'never'),
    'Placement has no candidate': ({'resources:VCPU': '16'}, 'never'),
}


def _topology() -> str:
    cells = [
        objects.NUMACell(
            id=node,
            socket=node,
            cpuset=set(range(node * 8, node * 8 + 4)),
            pcpuset=set(range(node * 8 + 4, node * 8 + 8)),
            siblings=[{cpu} for cpu in range(node * 8, node * 8 + 8)],
            pinned_cpus=set(),
            memory=32768,
            cpu_usage=0,
            memory_usage=0,
            mempages=[
                objects.NUMAPagesTopology(size_kb=4, total=2**23, used=0)
            ],
        )
        for node in range(2)
    ]
    return str(objects.NUMATopology(cells=cells)._to_json())


class _Cloud(mixed_cloud.CloudTestCase):
    # Nova's test case deletes the attributes of an instance.
    rows: ClassVar[list[report.Row]] = []

    def runTest(self) -> None:
        logging.disable(logging.CRITICAL)
        self.flags(service_down_time=3600)
        self._admin = context.get_admin_context()
        # An API's process has no scheduler's hosts for its collector to visit.
        unknown_keys = self._unknown_keys_row()
        for number in range(_HOSTS):
            self._add_host(f'compute{number:04}')
        self.rows.extend([*self._explain_rows(), unknown_keys])

    def _add_host(self, name: str) -> None:
        cell = self.cell_mappings['cell1']
        provider = self._post_resource_provider(name)['uuid']
        inventories = {
            resource: {'total': total, 'max_unit': total}
            for resource, total in _INVENTORY.items()
        }
        self._update_inventory(
            provider,
            {'resource_provider_generation': 0, 'inventories': inventories},
        )
        self._set_provider_traits(provider, ['OWNER_NOVA'])
        objects.HostMapping(self._admin, host=name, cell_mapping=cell).create()
        with context.target_cell(self._admin, cell) as in_cell:
            objects.Service(
                in_cell, host=name, binary='nova-compute', topic='compute'
            ).create()
            objects.ComputeNode(
                in_cell,
                uuid=provider,
                host=name,
                hypervisor_hostname=name,
                hypervisor_type='QEMU',
                hypervisor_version=1,
                cpu_info='{}',
                supported_hv_specs=[],
                numa_topology=_topology(),
                **{'vcpus': 16, 'memory_mb': 65536, 'local_gb': 1000},
                **{'free_ram_mb': 65536, 'free_disk_gb': 1000},
                **{'vcpus_used': 0, 'memory_mb_used': 0, 'local_gb_used': 0},
            ).create()
        # A real host reports its servers, which saves the scheduler a query.
        for _ in range(2):
            self.scheduler.manager.sync_instance_info(self._admin, name, [])

    def _explain_rows(self) -> Iterator[report.Row]:
        for title, (specs, verdict) in _REQUESTS.items():
            flavor = self.flavor(specs, vcpus=2, ram=2048)
            self.assertEqual(verdict, self.explain(flavor).verdict, title)
            upstream, ours = timing.medians(
                [
                    functools.partial(self._schedule, flavor, verdict),
                    functools.partial(self.explain, flavor),
                ],
                _RUNS,
            )
            yield report.Row(
                f'{title}, s (stock: schedule; ours: explain)',
                *(upstream, ours, 'ratio <= 3', ours <= upstream * 3, []),
            )

    def _schedule(self, flavor_id: str, verdict: str) -> None:
        user = context.RequestContext(
            'user', str(uuid.uuid4()), is_admin=True, roles=['admin']
        )
        flavor = objects.Flavor.get_by_flavor_id(user, flavor_id)
        spec = boot_request.build(user, flavor, boot_request.Options())
        try:
            rpcapi.SchedulerAPI().select_destinations(
                user, spec, [spec.instance_uuid], True, True
            )
        except exception.NoValidHost:
            self.assertNotEqual('now', verdict)
        else:
            self.assertEqual('now', verdict)

    def _unknown_keys_row(self) -> report.Row:
        chance = random.Random(0)
        keys = [
            'hw:' + ''.join(chance.choices(string.ascii_lowercase, k=6))
            for _ in range(_UNKNOWN_KEYS)
        ]
        flavors = [
            {'extra_specs': dict.fromkeys(keys[start : start + 230], 1)}
            for start in range(0, len(keys), 230)
        ]
        times = []
        for _ in range(_RUNS):
            extra_spec_validation.get_registry().examine.cache_clear()
            began = time.process_time()
            answer = self.request(
                *('POST', '/flavor-checks', {'flavors': flavors}),
                X_Outfitter_API_Version='1.5',
            )
            times.append(time.process_time() - began)
        seconds = statistics.median(times)
        found = [flavor['findings'] for flavor in answer.json()['flavors']]
        self.assertEqual(_UNKNOWN_KEYS, sum(map(len, found)))
        size = len(json.dumps({'flavors': flavors})) // 1000
        return report.Row(
            f'{_UNKNOWN_KEYS:,} unknown keys in {size} kB, s of CPU',
            *(0, seconds, '< 1', seconds < 1, []),
        )


def _lint_row() -> report.Row:
    flavors: list[dict[str, Any]] = [
        {
            'name': f'bench-{number}',
            'vcpus': 2 * (1 + number % 32),
            'ram': 1024 * (1 + number % 64),
            'extra_specs': {
                'hw:cpu_policy': 'dedicated',
                'hw:numa_nodes': 2,
                'hw:mem_page_size': '2MB',
                'hw_rng:allowed': True,
                f'trait:CUSTOM_BENCH_{number}': 'required',
                'quota:vif_inbound_average': number,
            },
        }
        for number in range(_FLAVORS)
    ]

    def lint(path: str, count: int) -> None:
        output = subprocess.check_output(['outfitter-flavor-lint', path])
        assert output.startswith(b'%d flavor' % count), output

    with tempfile.TemporaryDirectory() as folder:
        calls = []
        for count in (1, _FLAVORS):
            with open(f'{folder}/{count}.yaml', 'w') as file:
                yaml.safe_dump({'flavors': flavors[:count]}, file)
            calls.append(functools.partial(lint, file.name, count))
        one, many = timing.medians(calls, _RUNS)
    return report.Row(
        f'The linter, s (stock: 1 flavor; ours: {_FLAVORS:,})',
        *(one, many, 'ratio < 2', many < one * 2, []),
    )


def main() -> None:
    as_json = arguments.parse(arguments.parser('flavors')).json
    lint_row = _lint_row()
    cloud, result = _Cloud('runTest'), unittest.TestResult()
    cloud.run(result)
    # oslo.log's hook would hand an error to the logging that is disabled.
    sys.excepthook = sys.__excepthook__
    for _, traceback in result.errors + result.failures:
        sys.exit(traceback)
    report.show([*cloud.rows, lint_row], as_json)


if __name__ == '__main__':
    main()
