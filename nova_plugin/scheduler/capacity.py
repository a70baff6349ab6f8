"""Counting how many more servers of a flavor the hosts can take.

Placement's inventories give each host's count. Where a filter depends on what
a host is running, servers are then placed on the host's state one by one, with
the scheduler's own code, until a filter rejects one.
"""

import collections
from collections.abc import Collection, Iterator, Sequence
import dataclasses
import time
from typing import Any

import os_traits

from nova_plugin.scheduler import dry_run
from nova_plugin.scheduler import host_filters
from nova_plugin.scheduler import host_states
from nova_plugin.scheduler import request
from nova_plugin.scheduler.providers import Providers
from nova_plugin.scheduler.requirements import Demand

#: After this many seconds, the remaining hosts are counted by Placement alone.
TIME_LIMIT = 20

# For a server in no group and with no hint, these pass a host or reject it
# however many servers it has.
_STEADY_FILTERS = (
    *('AggregateIoOpsFilter', 'AllHostsFilter', 'DifferentHostFilter'),
    *('IoOpsFilter', 'JsonFilter', 'MetricsFilter', 'SameHostFilter'),
    *('ServerGroupAffinityFilter', 'ServerGroupAntiAffinityFilter'),
    'SimpleCIDRAffinityFilter',
)
# ComputeCapabilitiesFilter can read these, which each server changes.
_CHANGING_CAPABILITIES = ('free_ram_mb', 'free_disk_mb', 'vcpus_used', 'num_')


@dataclasses.dataclass(frozen=True, order=True)
class _Room:
    fits: int
    #: The resource class or the filter that runs out first.
    limited_by: str


def count(run: dry_run.DryRun) -> dict[str, Any]:
    if not run.accepted:
        return {'fits': 0, 'upper_bound_because': [], 'hosts': []}
    return _Count(run).result()


class _Count:
    def __init__(self, run: dry_run.DryRun) -> None:
        self._run = run
        self._providers = run.providers
        self._demands = list(map(request.demands_of, run.request.queries))
        self._filters = list(filter(self._changes, run.filters.all))
        self._deadline = time.monotonic() + TIME_LIMIT
        self._is_late = False

    def result(self) -> dict[str, Any]:
        run = self._run
        hosts = self._all_hosts() if run.is_truncated else run.accepted
        rooms = {host: self._room_on(host) for host in hosts}
        fits = sum(room.fits for room in rooms.values())
        is_shared = any(self._providers.shared_with(h.uuid) for h in hosts)
        if is_shared and len(self._demands) == 1:
            every_provider = {
                provider
                for host in hosts
                for provider in self._providers.of_host(host.uuid)
            }
            together = _room(self._providers, self._demands[0], every_provider)
            fits = min(fits, together.fits)
        return {
            'fits': fits,
            'upper_bound_because': list(self._doubts(is_shared)),
            'hosts': [
                dry_run.name_of(host) | dataclasses.asdict(room)
                for host, room in rooms.items()
                if room.fits
            ],
        }

    def _all_hosts(self) -> list[Any]:
        """Return the usable hosts, where Placement has listed only some."""
        run, providers = self._run, self._providers
        disabled = providers.with_trait(os_traits.COMPUTE_STATUS_DISABLED)
        needs = list(map(run.request.requirements_of, run.request.queries))
        uuids = (
            node.uuid
            for nodes in run.nodes_by_cell.values()
            for node in nodes or ()
            if node.uuid not in disabled
            and all(
                needed.room(providers, providers.of_host(node.uuid))
                if isinstance(needed, Demand)
                else needed.is_possible(providers, node.uuid)
                for needed in self._for_host(needs, node.uuid)
            )
        )
        hosts = list(map(host_states.unbound, run.host_states(uuids).values()))
        rejected = host_filters.run(run.filters.all, hosts, run.spec)
        return sorted(
            (host for host in hosts if host not in rejected),
            key=lambda host: (host.host, host.nodename),
        )

    def _for_host(self, by_query: Sequence[Any], host: str) -> Any:
        is_first = len(by_query) == 1 or self._run.has_pcpus(host)
        return by_query[0 if is_first else 1]

    def _room_on(self, host: Any) -> _Room:
        room = _room(
            self._providers,
            self._for_host(self._demands, host.uuid),
            self._providers.of_host(host.uuid),
        )
        return self._place(host, room) if self._filters else room

    def _place(self, host: Any, room: _Room) -> _Room:
        """Place servers on a host until a filter rejects one."""
        spec = self._run.spec.obj_clone()
        taken: collections.Counter[tuple[str, str]] = collections.Counter()
        placed, limited_by = 0, room.limited_by
        for candidate in list(host.allocation_candidates):
            amounts = _amounts(candidate)
            while placed < room.fits and self._has_room(taken + amounts):
                if time.monotonic() > self._deadline:
                    self._is_late = True
                    return room
                host.allocation_candidates = [candidate]
                if rejected := host_filters.run(self._filters, [host], spec):
                    limited_by = _limit_name(rejected[host])
                    break
                self._consume(host, spec, candidate)
                taken += amounts
                placed += 1
        if placed == room.fits or self._order_matters():
            return room
        return _Room(placed, limited_by)

    def _has_room(self, amounts: collections.Counter[tuple[str, str]]) -> bool:
        return all(
            amount <= self._providers.stock(provider, name).free
            for (provider, name), amount in amounts.items()
        )

    def _consume(self, host: Any, spec: Any, candidate: Any) -> None:
        if mappings := candidate['mappings']:
            for group in spec.requested_resources:
                group.provider_uuids = mappings[group.requester_id]
        else:
            spec.requested_resources = None
        topology = spec.numa_topology and spec.numa_topology.obj_clone()
        host.consume_from_request(spec)
        # Nova has replaced it with one that is pinned to this host's CPUs.
        spec.numa_topology = topology
        # Under eventlet, this lets the scheduler's other work go on.
        time.sleep(0)

    def _changes(self, host_filter: Any) -> bool:
        """Say whether a filter's answer can change as a host fills up."""
        spec, name = self._run.spec, host_filters.name_of(host_filter)
        if isinstance(host_filter, host_filters.PCI):
            return bool(spec.pci_requests.requests)
        if isinstance(host_filter, host_filters.NUMA):
            return bool(spec.numa_topology)
        if name == 'ComputeCapabilitiesFilter':
            return any(
                key.rpartition(':')[2].startswith(_CHANGING_CAPABILITIES)
                for key in spec.flavor.extra_specs
            )
        return not (
            host_filter.run_filter_once_per_request or name in _STEADY_FILTERS
        )

    def _order_matters(self) -> bool:
        """Say whether one server's choice of providers can limit the next."""
        demands = self._demands[0]
        classes = {demand.resource_class for demand in demands}
        return len(classes) < len(demands) or (
            sum(demand.count for demand in demands if demand.is_isolated) > 1
        )

    def _doubts(self, is_shared: bool) -> Iterator[str]:
        if self._order_matters():
            yield 'it depends on which providers each server gets'
        if is_shared:
            yield 'hosts share a resource provider'
        if self._run.is_truncated:
            yield 'Placement has more candidates than the scheduler asks for'
        if self._is_late:
            yield f'the filters could not be run for all in {TIME_LIMIT} s'
        if self._run.filters.claims or self._run.counts_dirty_devices:
            yield 'the scheduler may choose a host that refuses the server'
        for host_filter in self._filters:
            if not type(host_filter).__module__.startswith(
                ('nova.', 'nova_plugin.')
            ):
                name = host_filters.name_of(host_filter)
                yield f'{name} may count something that only a real server has'


def _room(
    providers: Providers, demands: Sequence[Demand], among: Collection[str]
) -> _Room:
    """Return for how many servers some providers have resources."""
    totals: collections.Counter[str] = collections.Counter()
    for demand in demands:
        totals[demand.resource_class] += demand.total
    rooms = [
        _Room(demand.room(providers, among), demand.resource_class)
        for demand in demands
    ]
    # Several demands may draw on the same providers.
    for name, total in totals.items():
        free = sum(
            providers.stock(provider, name).free
            for provider in among
            if providers.has_class(provider, name)
        )
        rooms.append(_Room(free // total, name))
    return min(rooms)


def _amounts(candidate: Any) -> collections.Counter[tuple[str, str]]:
    return collections.Counter(
        {
            (provider, name): amount
            for provider, allocation in candidate['allocations'].items()
            for name, amount in allocation['resources'].items()
        }
    )


def _limit_name(host_filter: Any) -> str:
    if isinstance(host_filter, host_filters.NumaClaim):
        return str(host_filters.NUMA.__name__)
    return host_filters.name_of(host_filter)
