"""What a plugged port costs distributed_metadata among few ports and many."""

import json
import pathlib
import statistics
import sys
import time

import openstack
import prettytable

from benchmarks import arguments
from benchmarks import echo
from benchmarks import synthetic_agent
from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from neutron_ovs_ext import names
from neutron_ovs_ext.proxy import runtime
from neutron_ovs_ext.proxy import unix_socket

FEW, MANY = 200, 2000

# How many ports are plugged for a sample. They make the number complete.
_MEASURED = 100
_ROUNDS = 3
_TARGET = 1.5
_TIMEOUT = 900


def main() -> None:
    given = arguments.parse(arguments.parser('ports'))
    with hosts.Host(openstack.connect(cloud='admin')) as host:
        run = _Run(host)
        few, many = (run.measure(count) * 1000 for count in (FEW, MANY))
    row = {
        f'Among {FEW}, ms': round(few, 2),
        f'Among {MANY:,}, ms': round(many, 2),
        'Ratio': round(many / few, 2),
        'Target': f'<= {_TARGET}',
        'Met': many / few <= _TARGET,
    }
    table = prettytable.PrettyTable(list(row))
    table.add_row(list(row.values()))
    print(json.dumps(row, indent=2) if given.json else table)


class _Run:
    def __init__(self, host: hosts.Host) -> None:
        self._host = host
        self._timings = host.state / 'calls'
        self._proxy = runtime.Runtime(host.state / names.FOLDER)
        self._count = 0
        host.start_agent(
            {'METADATA': {'nova_metadata_host': echo.ADDRESS}},
            by=(
                *(sys.executable, '-m', synthetic_agent.__name__),
                str(self._timings),
            ),
        )

    def measure(self, count: int) -> float:
        process.progress(f'Measuring among {count} ports')
        self._add_devices(count)
        others = count - _MEASURED
        self._change('plug', self._count, others, others)
        samples = []
        for turn in range(_ROUNDS):
            if turn:
                self._change('unplug', others, count, others)
                # The last of that work must not count for the next sample.
                time.sleep(5)
            self._timings.write_text('')
            self._change('plug', others, count, count)
            seconds = map(float, self._timings.read_text().split()[1::2])
            samples.append(sum(seconds) / _MEASURED)
        self._count = count
        return statistics.median(samples)

    def _add_devices(self, count: int) -> None:
        # The userspace datapath would poll other kinds of port between any 50
        # flows, which neither the kernel's datapath nor DPDK does.
        words: list[str] = []
        for name in map(synthetic_agent.device, range(self._count, count)):
            words += ['--', 'add-port', 'br-int', name]
            words += ['--', 'set', 'Interface', name, 'type=patch']
            words += [f'options:peer=no-{name}']
        self._host.run('ovs-vsctl', *words)

    def _change(self, action: str, first: int, stop: int, total: int) -> None:
        """Return when that many ports are served, and have saved records."""
        path = pathlib.Path(synthetic_agent.socket_path(self._timings))
        unix_socket.ask(path, f'{action} {first} {stop}', _TIMEOUT)
        # Asking sooner would load the machine during the measurement.
        time.sleep(4)
        process.wait_until(
            lambda: self._served() == (total, total),
            f'{total} ports are served',
            _TIMEOUT,
            2,
        )

    def _served(self) -> tuple[int, int]:
        stored = self._host.run(
            'ovs-vsctl', '--columns=other_config', 'list', 'Port'
        )
        return (
            stored.count('outfitter_metadata_ip'),
            len(self._proxy.entries()) // 2,
        )


if __name__ == '__main__':
    main()
