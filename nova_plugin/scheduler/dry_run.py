"""Scheduling a request, up to the point at which a host would be claimed."""

import collections
from collections.abc import Iterable
import functools
import http
from typing import Any
from urllib import parse

from nova import context as nova_context
from nova import exception
from nova import objects
from nova.scheduler.client import report
from oslo_log import log as logging

from nova_plugin.extra_specs import causes
from nova_plugin.scheduler import host_filters
from nova_plugin.scheduler import providers
from nova_plugin.scheduler import request
from nova_plugin.scheduler.reasons import Kind
from nova_plugin.scheduler.reasons import Reason

LOG = logging.getLogger(__name__)

_REFUSALS = (
    http.HTTPStatus.BAD_REQUEST,
    http.HTTPStatus.NOT_FOUND,
    http.HTTPStatus.REQUEST_URI_TOO_LONG,
)


class PlacementFailure(Exception):
    """Placement has failed, so nothing can be said of the request."""


def name_of(host: Any) -> dict[str, str]:
    return {'host': host.host, 'node': host.nodename}


class DryRun:
    """What ``select_destinations`` would find for one server."""

    def __init__(
        self, context: Any, host_manager: Any, placement: Any, spec: Any
    ) -> None:
        self.context = context
        self.host_manager = host_manager
        self._placement = placement
        self.spec = spec
        self.request = request.Request(context, host_manager, spec)
        self.filters = host_filters.HostFilters(
            context, host_manager.enabled_filters, spec
        )
        #: Why the request fails whatever the host, if it does.
        self.failure: Reason | None = None
        #: Placement's objection to the query, if it has one.
        self.refusal: str | None = None
        #: Whether Placement may have more candidates than it was asked for.
        self.is_truncated = False
        #: Whether the scheduler takes some dirty devices for free ones.
        self.counts_dirty_devices = False
        #: The allocation requests of each provider.
        self.candidates: dict[str, list[Any]] = collections.defaultdict(list)
        #: The ``HostState`` of each candidate, by its UUID.
        self.hosts: dict[str, Any] = {}
        #: The first filter that rejected each host, by the host's state.
        self.rejected: dict[Any, Any] = {}
        #: The hosts that could take the server.
        self.accepted: list[Any] = []
        self.summaries: dict[str, Any] = {}
        try:
            self._schedule()
        except exception.NovaException as exc:
            if not self.request.current_filter:
                raise
            self.failure = _request_failure(self.request.current_filter, exc)
        except host_filters.Crashed as exc:
            LOG.exception('A filter has failed on a request to explain.')
            fix = "See the scheduler's log."
            self.failure = Reason(Kind.NEVER, exc.name, str(exc), fix)

    @functools.cached_property
    def providers(self) -> providers.Providers:
        return providers.Providers(self._get, self.summaries)

    @functools.cached_property
    def nodes_by_cell(self) -> dict[str, Any]:
        """Every cell's compute nodes, or None if the cell does not answer."""
        results = nova_context.scatter_gather_cells(
            self.context,
            list(self.host_manager.cells.values()),
            nova_context.CELL_TIMEOUT,
            objects.ComputeNodeList.get_all,
        )
        return {
            cell: None
            if nova_context.is_cell_failure_sentinel(nodes)
            else nodes
            for cell, nodes in results.items()
        }

    def host_states(self, uuids: Iterable[str]) -> dict[str, Any]:
        """Return new states of those providers that are usable hosts."""
        uuids = list(uuids)
        if not uuids:
            return {}
        states = self.host_manager.get_host_states_by_uuids(
            self.context, uuids, self.spec
        )
        # A node has no UUID here until it has reported its resources.
        hosts = {state.uuid: state for state in states if state.uuid}
        if (
            self.spec.pci_requests.requests
            and not self.spec.requested_resources
        ):
            for host in hosts.values():
                self._withhold_dirty_devices(host)
        return hosts

    def _withhold_dirty_devices(self, host: Any) -> None:
        """Drop the pools that a host's claim would not take from.

        Without ``pci_in_placement``, the scheduler counts them as free.
        """
        dirty = {
            provider
            for provider in self.providers.of_host(host.uuid)
            if self.providers.is_one_time_use(provider)
            and not any(
                self.providers.stock(provider, name).capacity
                for name in self.providers.classes(provider)
            )
        }
        for pool in host.pci_stats.pools:
            if pool['count'] and pool.get('rp_uuid') in dirty:
                pool['count'] = 0
                self.counts_dirty_devices = True

    def has_pcpus(self, host: str) -> bool:
        return any(
            self.providers.has_class(provider, 'PCPU')
            for provider in self.providers.of_host(host)
        )

    def _schedule(self) -> None:
        self.request.run_filters()
        for query in self.request.queries:
            self._find_candidates(query.to_querystring())
        self.hosts = self.host_states(self.summaries)
        for uuid, host in self.hosts.items():
            host.allocation_candidates = list(self.candidates[uuid])
        hosts = sorted(
            self.hosts.values(), key=lambda host: (host.host, host.nodename)
        )
        self.rejected = host_filters.run(self.filters.all, hosts, self.spec)
        self.accepted = [
            host
            for host in hosts
            if host not in self.rejected and host.allocation_candidates
        ]

    def _find_candidates(self, query: str) -> None:
        # Nova's own call does not tell a refusal from an outage.
        try:
            body = self._get(f'/allocation_candidates?{query}')
        except providers.Refused as exc:
            self.refusal = self.refusal or str(exc)
            return
        found = body['allocation_requests']
        for limit in parse.parse_qs(query).get('limit', ()):
            self.is_truncated |= len(found) >= int(limit)
        self.summaries |= body['provider_summaries']
        for candidate in found:
            for provider in candidate['allocations']:
                self.candidates[provider].append(candidate)

    def _get(self, path: str) -> Any:
        response = self._placement.get(
            path,
            version=report.SAME_SUBTREE_VERSION,
            global_request_id=self.context.global_id,
        )
        if response.status_code in _REFUSALS:
            raise providers.Refused(_detail(response))
        if not response:
            raise PlacementFailure(f'Placement answers {response.status_code}')
        return response.json()


def _detail(response: Any) -> str:
    try:
        detail: str = response.json()['errors'][0]['detail']
    except (LookupError, ValueError):
        # The web server in front of Placement has answered.
        return http.HTTPStatus(response.status_code).phrase
    # The first paragraph is only the meaning of the status.
    return ' '.join(detail.split('\n\n', 1)[-1].split())


def _request_failure(name: str, error: exception.NovaException) -> Reason:
    problem = f'the request filter {name} refuses: {causes.sentence(error)}'
    if name == 'require_tenant_aggregate':
        fix = "Put the project's id in an aggregate's filter_tenant_id."
        return Reason(Kind.NEVER, name, problem, fix, ('the project',))
    return Reason(Kind.NEVER, name, problem, 'Change the flavor or the image.')
