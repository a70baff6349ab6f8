"""Each extension's HAProxy configuration alone, with many entries."""

import abc
from collections.abc import Iterator
import contextlib
import dataclasses
import re
import statistics
import time
import types
from typing import Any
import uuid

import psutil

from benchmarks import agents
from benchmarks import echo
from cloud_sandbox import errors
from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import runtime

FEW, LOADED, MANY = 500, 1000, 5000

_RANGE = addresses.Range('240.0.0.0/16', 'fa:16:ee:00:00:00')
_ROUNDS = 15
_LOAD = ('wrk', '-t1', '-c16', '-d2s', '-H', 'Connection: close')


@dataclasses.dataclass
class Figures:
    requests_per_second: float
    #: These two are by the number of entries.
    memory_bytes: dict[int, float]
    add_seconds: dict[int, float]


def _entries(
    start: int, stop: int
) -> Iterator[tuple[addresses.Address, guests.Identity]]:
    for slot in _RANGE.slots[start:stop]:
        identity = guests.Identity(str(uuid.uuid4()), uuid.uuid4().hex, '')
        yield _RANGE.address(slot), identity


class _Proxy(abc.ABC):
    #: How many additions make one sample.
    additions: int

    def __init__(self, host: hosts.Host) -> None:
        self._host = host
        self._folder = host.state

    @abc.abstractmethod
    def _files(self, count: int) -> dict[str, str]: ...

    @abc.abstractmethod
    def add(self, count: int) -> None:
        """Add one entry to ``count`` entries, as the extension would."""

    @contextlib.contextmanager
    def running(self, count: int) -> Iterator[None]:
        self._start(count)
        try:
            yield
        finally:
            self._stop()

    @property
    def process(self) -> psutil.Process:
        return psutil.Process(int((self._folder / paths.PID).read_text()))

    def _start(self, count: int) -> None:
        for name, text in self._files(count).items():
            (self._folder / name).write_text(text)
        self._host.run(
            *('haproxy', '-f', self._folder / paths.DAEMON_CONFIG),
            *('-p', self._folder / paths.PID),
        )

    def _stop(self) -> None:
        proxy = self.process
        proxy.kill()
        proxy.wait(30)


class _MetadataPathProxy(_Proxy):
    additions = 1

    def _files(self, count: int) -> dict[str, str]:
        # Importing Neutron changes the process, so it is put off until now.
        from neutron.agent.l2.extensions.metadata import host_metadata_proxy

        text = host_metadata_proxy._HOST_PATH_PROXY_TEMPLATE.render(
            log_level='debug',
            log_tag='metadata_path',
            user='root',
            group='root',
            maxconn=1024,
            bind_port=80,
            meta_api=f'{echo.ADDRESS}:{echo.PORT}',
            instance_list=[
                types.SimpleNamespace(
                    uuid=identity.instance_id,
                    project_id=identity.project_id,
                    provider_ip=address.ipv4,
                    signature='0' * 64,
                )
                for address, identity in _entries(0, count)
            ],
        )
        return {paths.DAEMON_CONFIG: text}

    def add(self, count: int) -> None:
        self._stop()
        self._start(count + 1)


class _DistributedProxy(_Proxy):
    additions = 50

    def _files(self, count: int) -> dict[str, str]:
        nova = settings.Nova(
            echo.ADDRESS, echo.PORT, False, False, None, None, None, ''
        )
        options = settings.Settings(
            addresses=_RANGE,
            vlan=1,
            listen_port=80,
            ip_versions=(4,),
            hop_limit=None,
            folder=self._folder,
            proxy_is_service=False,
            nova=nova,
            timeouts=settings.Timeouts(30, 32, 32, 30, 30),
            connections_per_guest=32,
            connections_per_project=512,
            rate_limits=(),
            rate_limited_versions=(),
            prometheus=None,
        )
        rows = (
            f'{key} {value}\n'
            for entry in _entries(0, count)
            for key, value in config.map_entries(*entry, '').items()
        )
        text = config.render(options, [echo.ADDRESS], config.Log.BUFFER)
        return {paths.DAEMON_CONFIG: text, paths.MAP: ''.join(rows)}

    def add(self, count: int) -> None:
        (entry,) = _entries(count, count + 1)
        runtime.Runtime(self._folder).apply(
            difference.between(config.map_entries(*entry, ''), {})
        )


def compare(cloud: Any) -> dict[str, Figures]:
    process.progress('Measuring the proxies alone')
    with hosts.Host(cloud) as host, hosts.Host(cloud) as client:
        echo.start(host)
        _connect(host, client)
        proxies = {
            agents.METADATA_PATH: _MetadataPathProxy(host),
            agents.DISTRIBUTED: _DistributedProxy(host),
        }
        # In turns, so that a change in the machine's load falls on both.
        rounds = [
            {name: _sample(proxy, client) for name, proxy in proxies.items()}
            for _ in range(_ROUNDS)
        ]
    return {
        name: _median([samples[name] for samples in rounds])
        for name in proxies
    }


def _connect(host: hosts.Host, client: hosts.Host) -> None:
    host.run(
        *('ip', 'link', 'add', names.TAP, 'type', 'veth'),
        *('peer', 'name', names.TAP, 'netns', client.name),
    )
    # metadata_path tries its rules in order, so the client has the middle one.
    middle = _RANGE.address(_RANGE.slots[LOADED // 2])
    for end, address in ((host, _RANGE.gateway), (client, middle)):
        end.run('ip', 'address', 'add', f'{address.ipv4}/16', 'dev', names.TAP)
        end.run('ip', 'link', 'set', names.TAP, 'up')
        # Closed connections would use up the one client's ports, and the
        # search for a free one would be all that is measured.
        end.run('sysctl', 'net.ipv4.tcp_max_tw_buckets=0')


def _sample(proxy: _Proxy, client: hosts.Host) -> Figures:
    with proxy.running(LOADED):
        summary = client.run(*_LOAD, f'http://{_RANGE.gateway.ipv4}/')
    rate = re.search(r'Requests/sec: +(\S+)', summary)
    if not rate or 'Non-2xx' in summary:
        raise errors.SandboxError(f'The proxy refused requests:\n{summary}')
    figures = Figures(float(rate[1]), {}, {})
    for count in (FEW, MANY):
        with proxy.running(count):
            seconds = []
            for extra in range(proxy.additions):
                began = time.perf_counter()
                proxy.add(count + extra)
                seconds.append(time.perf_counter() - began)
            figures.add_seconds[count] = statistics.median(seconds)
            figures.memory_bytes[count] = proxy.process.memory_info().rss
    return figures


def _median(samples: list[Figures]) -> Figures:
    median = statistics.median
    return Figures(
        median(sample.requests_per_second for sample in samples),
        {
            count: median(sample.memory_bytes[count] for sample in samples)
            for count in (FEW, MANY)
        },
        {
            count: median(sample.add_seconds[count] for sample in samples)
            for count in (FEW, MANY)
        },
    )
