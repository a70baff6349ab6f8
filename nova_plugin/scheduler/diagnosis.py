"""Finding out why no host can take a server.

Each host gets one reason. What would keep the server off an empty host is
looked for first, so that a host that is merely full is worth waiting for.
"""

import collections
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
import dataclasses
import functools
from typing import Any

from nova import context as nova_context
from nova import objects
from nova.scheduler.filters import compute_filter
import os_traits

from nova_plugin.scheduler import host_filters
from nova_plugin.scheduler import host_states
from nova_plugin.scheduler import rejections
from nova_plugin.scheduler import request
from nova_plugin.scheduler import requirements
from nova_plugin.scheduler.dry_run import DryRun
from nova_plugin.scheduler.reasons import Kind
from nova_plugin.scheduler.reasons import Reason

_Found = Iterator[tuple[Reason, Collection[str]]]

_SERVICE = 'nova-compute'
_DISABLED = Reason(
    Kind.UNAVAILABLE,
    _SERVICE,
    'their compute service is disabled.',
    'Enable it with "openstack compute service set --enable".',
)
_DOWN = Reason(
    Kind.UNAVAILABLE, _SERVICE, 'their compute service is down.', 'Start it.'
)
_NOT_REPORTED = Reason(
    Kind.UNAVAILABLE,
    _SERVICE,
    'these hosts have no compute service, or have not reported resources yet.',
    "See the compute service's log.",
)
_NO_HOSTS = Reason(
    Kind.UNAVAILABLE,
    _SERVICE,
    'the scheduler knows of no compute host.',
    'Start a compute service. If its cell is new, restart the scheduler.',
)
_TRUNCATED = Reason(
    Kind.UNAVAILABLE,
    'max_placement_results',
    'these hosts have room, but are not among the candidates that Placement '
    'returns first.',
    'Raise [scheduler] max_placement_results.',
)
_NO_COMBINATION = Reason(
    Kind.NEVER,
    'Placement',
    'these hosts have each resource, but Placement finds no providers that '
    'satisfy all of the request groups together.',
    'Ask in each group for what one provider has, and check group_policy.',
)


class Diagnosis:
    def __init__(self, run: DryRun) -> None:
        self._run = run
        self._nodes: dict[str, Any] = {}
        self._cells: dict[str, Any] = {}
        for cell, nodes in run.nodes_by_cell.items():
            for node in nodes or ():
                self._nodes[node.uuid] = node
                self._cells[node.uuid] = run.host_manager.cells[cell]
        #: The hosts that have no reason yet.
        self._remaining = set(self._nodes)
        self._devices = functools.cache(self._read_devices)

    def reasons(self) -> list[tuple[Reason, list[dict[str, str]]]]:
        """Return each reason with its hosts. Those worth waiting for lead."""
        found: dict[Reason, set[str]] = collections.defaultdict(set)
        for reason, hosts in self._find():
            found[reason].update(hosts)
            self._remaining -= found[reason]
        order = sorted(
            found,
            key=lambda reason: (
                reason.kind is Kind.NEVER,
                -len(found[reason]),
                reason.problem,
            ),
        )
        return [(reason, self._names(found[reason])) for reason in order]

    def _find(self) -> _Found:
        run = self._run
        yield from self._silent_cells()
        if not self._nodes:
            yield _NO_HOSTS, ()
            return
        if run.failure:
            yield run.failure, self._nodes
            return
        groups = self._by_query()
        if len(groups) == 1:
            yield from self._beyond_every_host(groups[0][0])
        if self._remaining and run.refusal:
            problem = f'Placement refuses the request: {run.refusal}'
            fix = 'Run "openstack flavor validate".'
            yield Reason(Kind.NEVER, 'Placement', problem, fix), self._nodes
        for query, hosts in groups:
            yield from self._beyond_some_hosts(query, hosts)
        yield from self._disabled_cells()
        states = run.hosts | run.host_states(
            self._remaining - run.hosts.keys()
        )
        yield from self._where(_NOT_REPORTED, lambda host: host not in states)
        yield from self._rejected_when_empty(states)
        yield from self._not_running(states)
        for query, hosts in groups:
            yield from self._short_of_resources(query, hosts)
        yield from self._rejected_now(states)
        if run.is_truncated:
            yield from self._where(_TRUNCATED, lambda host: True)
        yield from self._where(_NO_COMBINATION, self._could_never_combine)
        just_now = dataclasses.replace(_NO_COMBINATION, kind=Kind.FULL)
        yield from self._where(just_now, lambda host: True)

    def _could_never_combine(self, host: str) -> bool:
        providers, query = self._run.providers, self._run.request.queries[0]
        tree = providers.of_host(host)
        if query.group_policy == 'isolate' and (
            query.get_num_of_suffixed_groups() > len(tree)
        ):
            return True
        return not any(
            providers.stock(provider, name).used
            for provider in tree
            for name in providers.classes(provider)
        )

    def _silent_cells(self) -> _Found:
        for uuid, nodes in self._run.nodes_by_cell.items():
            if nodes is None:
                name = self._run.host_manager.cells[uuid].identity
                problem = f'the database of cell {name} does not answer.'
                fix = 'Its hosts are unknown until it does.'
                yield Reason(Kind.UNAVAILABLE, name, problem, fix), ()

    def _disabled_cells(self) -> _Found:
        for host in list(self._remaining):
            if (cell := self._cells[host]).disabled:
                problem = f'their cell {cell.identity} is disabled.'
                fix = 'Enable it, and reload or restart the scheduler.'
                reason = Reason(Kind.UNAVAILABLE, cell.identity, problem, fix)
                yield reason, [host]

    def _by_query(self) -> list[tuple[Any, set[str]]]:
        """Return each of the request's queries, with the hosts it is for."""
        first, *second = self._run.request.queries
        others = set(filter(self._pins_vcpus, self._nodes) if second else ())
        groups = [(first, self._nodes.keys() - others)]
        groups += [(query, others) for query in second]
        return [(query, hosts) for query, hosts in groups if hosts]

    def _pins_vcpus(self, host: str) -> bool:
        stored = self._nodes[host].numa_topology
        if not stored or self._run.has_pcpus(host):
            return False
        topology = objects.NUMATopology.obj_from_db_obj(stored)
        return any(cell.pcpuset for cell in topology.cells)

    def _beyond_every_host(self, query: Any) -> _Found:
        """Report everything that no host has, so that one run shows it all."""
        providers = self._run.providers
        for needed in self._run.request.requirements_of(query):
            if not any(needed.is_possible(providers, h) for h in self._nodes):
                yield needed.why_never(self._scope(self._nodes)), self._nodes

    def _beyond_some_hosts(self, query: Any, hosts: set[str]) -> _Found:
        for needed in self._run.request.requirements_of(query):
            if lacking := [
                host
                for host in hosts & self._remaining
                if not needed.is_possible(self._run.providers, host)
            ]:
                yield needed.why_never(self._scope(lacking)), lacking

    def _short_of_resources(self, query: Any, hosts: set[str]) -> _Found:
        providers = self._run.providers
        # What is scarce is more telling than the RAM that goes with it.
        for demand in sorted(
            request.demands_of(query),
            key=lambda demand: demand.resource_class in requirements.COMMON,
        ):
            by_kind = collections.defaultdict(list)
            for host in hosts & self._remaining:
                if not demand.room(providers, providers.of_host(host)):
                    by_kind[demand.shortage(providers, host)].append(host)
            for kind, short in by_kind.items():
                yield demand.why_not_now(self._scope(short), kind), short

    def _not_running(self, states: dict[str, Any]) -> _Found:
        disabled = self._run.providers.with_trait(
            os_traits.COMPUTE_STATUS_DISABLED
        )
        rejected = self._rejected(
            self._filters(about_service=True), self._states(states)
        )
        for host in list(self._remaining):
            if host in disabled or states[host].service['disabled']:
                yield _DISABLED, [host]
            elif states[host] in rejected:
                yield _DOWN, [host]

    def _rejected_when_empty(self, states: dict[str, Any]) -> _Found:
        empty = map(host_states.emptied, self._states(states))
        if self._run.spec.pci_requests.requests:
            empty = map(self._with_all_devices, empty)
        rejected = self._rejected(self._filters(about_service=False), empty)
        for state, host_filter in rejected.items():
            yield self._explain(host_filter, state, Kind.NEVER), [state.uuid]

    def _rejected_now(self, states: dict[str, Any]) -> _Found:
        run = self._run
        others = [
            host_states.unbound(state)
            for state in self._states(states)
            if state.uuid not in run.hosts
        ]
        rejected = run.rejected | self._rejected(run.filters.all, others)
        for state, host_filter in rejected.items():
            if state.uuid in self._remaining:
                is_dirty = self._withholds_devices(state, host_filter)
                kind = Kind.DIRTY if is_dirty else Kind.FULL
                yield self._explain(host_filter, state, kind), [state.uuid]

    def _withholds_devices(self, state: Any, host_filter: Any) -> bool:
        """Say whether a host would pass with its unused devices all clean."""
        if not (self._run.spec.pci_requests.requests and state.pci_stats):
            return False
        unused = [
            device
            for device in self._devices(state.uuid)
            if device.status == objects.fields.PciDeviceStatus.AVAILABLE
        ]
        offered = sum(pool['count'] for pool in state.pci_stats.pools)
        clean = host_states.with_devices(state, unused)
        return len(unused) > offered and not self._rejected(
            [host_filter], [clean]
        )

    def _with_all_devices(self, state: Any) -> Any:
        return host_states.with_devices(state, self._devices(state.uuid))

    def _read_devices(self, host: str) -> Any:
        with nova_context.target_cell(
            self._run.context, self._cells[host]
        ) as context:
            return objects.PciDeviceList.get_by_compute_node(
                context, self._nodes[host].id
            )

    def _filters(self, about_service: bool) -> list[Any]:
        return [
            host_filter
            for host_filter in self._run.filters.all
            if isinstance(host_filter, compute_filter.ComputeFilter)
            == about_service
        ]

    def _rejected(
        self, filters: Sequence[Any], states: Iterable[Any]
    ) -> dict[Any, Any]:
        try:
            return host_filters.run(filters, list(states), self._run.spec)
        except host_filters.Crashed:
            # A site's filter may not cope with a state that is made up.
            return {}

    def _explain(self, host_filter: Any, state: Any, kind: Kind) -> Reason:
        run = self._run
        return rejections.explain(
            host_filter, state, run.spec, run.request.sources, kind
        )

    def _states(self, states: dict[str, Any]) -> list[Any]:
        return [states[host] for host in self._remaining]

    def _where(self, reason: Reason, applies: Callable[[str], bool]) -> _Found:
        if hosts := list(filter(applies, self._remaining)):
            yield reason, hosts

    def _scope(self, hosts: Collection[str]) -> requirements.Scope:
        return requirements.Scope(
            self._run.providers,
            hosts,
            len(hosts) == len(self._nodes),
            self._run.request.sources.of,
        )

    def _names(self, hosts: Iterable[str]) -> list[dict[str, str]]:
        nodes = map(self._nodes.__getitem__, hosts)
        names = sorted((node.host, node.hypervisor_hostname) for node in nodes)
        return [{'host': host, 'node': node} for host, node in names]
