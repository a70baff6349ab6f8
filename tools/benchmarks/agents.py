"""The real agent with each extension, put through the same events."""

from collections.abc import Sequence
import contextlib
import dataclasses
import sys
import time
from typing import Any
import uuid

from benchmarks import clients
from benchmarks import echo
from cloud_sandbox import errors
from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import machines

METADATA_PATH, DISTRIBUTED = 'metadata_path', 'distributed_metadata'

_PID_FILES = {
    METADATA_PATH: 'external/pids/host_metadata_proxy.pid.haproxy',
    DISTRIBUTED: 'distributed-metadata/haproxy.pid',
}
_STOPPED_SECONDS = 10
_RECOVERY_SECONDS = 60
_PROBE_SECONDS = 5
_BATCH = 20


@dataclasses.dataclass
class Figures:
    guests: int
    seconds_per_port: float = 0
    plug_seconds: float = 0
    proxy_killed_seconds: float = 0
    switch_restart_seconds: float = 0
    plugging: clients.Tally = dataclasses.field(default_factory=clients.Tally)
    restart: clients.Tally = dataclasses.field(default_factory=clients.Tally)
    answers: int = 0
    wrong_answers: int = 0


def compare(cloud: Any, count: int) -> dict[str, Figures]:
    with hosts.Host(cloud) as host, contextlib.ExitStack() as stack:
        echo.start(host)
        runs = {
            name: _Run(host, name, count)
            for name in (DISTRIBUTED, METADATA_PATH)
        }
        # A port can be bound only to a host whose agent has reported.
        runs[DISTRIBUTED].start_agent()
        process.progress('Making the guests')
        guests = [
            machines.Guest(host, port) for port in _ports(host, count, stack)
        ]
        return {name: run.measure(guests) for name, run in runs.items()}


def _ports(
    host: hosts.Host, count: int, stack: contextlib.ExitStack
) -> list[Any]:
    neutron = host.cloud.network
    network = neutron.create_network(name='bench')
    stack.callback(neutron.delete_network, network)
    neutron.create_subnet(
        network_id=network.id, cidr='10.9.0.0/16', ip_version=4
    )
    wanted = [
        {
            'network_id': network.id,
            'binding_host_id': host.name,
            'device_id': str(uuid.uuid4()),
            'device_owner': 'compute:bench',
            'security_group_ids': [],
        }
        for _ in range(count + 1)
    ]
    ports: list[Any] = []
    for start in range(0, len(wanted), _BATCH):
        for port in neutron.create_ports(wanted[start : start + _BATCH]):
            stack.callback(neutron.delete_port, port)
            ports.append(port)
    return ports


class _Run:
    def __init__(self, host: hosts.Host, extension: str, count: int) -> None:
        self._host = host
        self._extension = extension
        self._figures = Figures(count)
        self._clients = clients.Clients()
        self._timings = host.folder / 'calls'

    def measure(self, guests: Sequence[machines.Guest]) -> Figures:
        self._bystander, *self._guests = guests
        for event in (
            self.prepare,
            self.plug,
            self.kill_proxy,
            self.restart_agent,
            self.restart_switch,
            self.unplug,
        ):
            process.progress(f'{self._extension}: {event.__name__}')
            event()
        self._host.kill(hosts.AGENT)
        machines.unplug([self._bystander])
        self._figures.answers = len(self._clients.verdicts)
        self._figures.wrong_answers = self._clients.verdicts.count(False)
        return self._figures

    def prepare(self) -> None:
        if self._extension == METADATA_PATH:
            self._host.run(
                'outfitter-metadata', *self._host.config_options, 'cleanup'
            )
            self._host.run(
                *('ovs-vsctl', 'add-br', 'br-meta', '--', 'set', 'Bridge'),
                *('br-meta', f'datapath_type={self._host.datapath}'),
            )
            self.start_agent()
        machines.plug([self._bystander])
        self._require_answers([self._bystander])
        self._settle()

    def plug(self) -> None:
        self._timings.write_text('')
        with self._clients.bystander(self._bystander, self._figures.plugging):
            began = time.monotonic()
            machines.plug(self._guests)
            self._figures.plug_seconds = self._clients.until_answered(
                self._guests, began
            )
            self._settle()
        seconds = map(float, self._timings.read_text().split()[1::2])
        self._figures.seconds_per_port = sum(seconds) / len(self._guests)

    def kill_proxy(self) -> None:
        pid = (self._host.state / _PID_FILES[self._extension]).read_text()
        began = time.monotonic()
        self._host.run('kill', '-KILL', pid.strip())
        self._figures.proxy_killed_seconds = self._clients.until_answered(
            [self._bystander], began
        )

    def restart_agent(self) -> None:
        with self._clients.bystander(self._bystander, self._figures.restart):
            self._host.stop_agent()
            time.sleep(_STOPPED_SECONDS)
            self.start_agent()
            self._settle()
            self._require_answers([self._bystander, *self._guests])

    def restart_switch(self) -> None:
        seen = len(self._host.log())
        self._host.kill('ovs-vswitchd')
        began = time.monotonic()
        self._host.start_switch()

        def agent_has_finished() -> bool:
            if time.monotonic() - began < _RECOVERY_SECONDS:
                return False
            since = self._host.log()[seen:].partition('OVS is restarted')[2]
            return _is_idle(since)

        seconds = self._clients.until_answered(
            [self._bystander, *self._guests], began, agent_has_finished
        )
        self._figures.switch_restart_seconds = seconds
        self._settle()
        # With metadata_path, the agent then removes br-meta's flows as stale.
        if not self._clients.is_answered(self._bystander, _PROBE_SECONDS):
            self.start_agent()
            self._settle()
        self._require_answers([self._bystander, *self._guests])

    def unplug(self) -> None:
        with self._clients.bystander(self._bystander, self._figures.plugging):
            machines.unplug(self._guests)
            self._settle()

    def start_agent(self) -> None:
        self._host.start_agent(
            {
                'agent': {'extensions': self._extension},
                'METADATA': {
                    'nova_metadata_host': echo.ADDRESS,
                    'nova_metadata_port': echo.PORT,
                },
            },
            by=(
                sys.executable,
                '-m',
                'benchmarks.timed_agent',
                str(self._timings),
            ),
        )

    def _settle(self) -> None:
        seen = len(self._host.log())
        process.wait_until(
            lambda: _is_idle(self._host.log()[seen:]),
            'the agent is idle',
            clients.MAX_WAIT,
        )

    def _require_answers(self, guests: Sequence[machines.Guest]) -> None:
        seconds = self._clients.until_answered(guests, time.monotonic())
        if isinstance(seconds, clients.Unfinished):
            raise errors.SandboxError(
                f'{self._extension} left a guest unanswered; see the logs in '
                f'{self._host.folder}.'
            )


def _is_idle(log: str) -> bool:
    """Tell whether the last three rounds of the agent's loop had no work."""
    *rounds, current = log.split(' started\n')
    return len(rounds) > 3 and 'polling' not in ''.join(
        [*rounds[-3:], current]
    )
