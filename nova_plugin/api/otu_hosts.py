"""Asking compute hosts, in every cell, about their one-time-use devices."""

from collections.abc import Callable, Mapping
from concurrent import futures
import dataclasses
from typing import Any

from nova import context as nova_context
from nova import exception
from nova import objects
from nova import servicegroup
from oslo_log import log as logging

from nova_plugin import rpcapi

LOG = logging.getLogger(__name__)

UNREACHABLE = 'unreachable'
UNSUPPORTED = 'unsupported'

#: The seconds that a listing waits for the cells, and then for the hosts.
RPC_TIMEOUT = 5

_BINARY = 'nova-compute'
_WORKERS = 64


@dataclasses.dataclass(frozen=True)
class Listing:
    devices: list[dict[str, Any]]
    #: The status of each host that did not list its devices.
    silent: Mapping[str, str]


class OtuHosts:
    def __init__(self) -> None:
        self.rpc = rpcapi.Client()
        self._servicegroup = servicegroup.API()

    def target_host(self, context: Any, host: str) -> tuple[Any, str]:
        """Return a context that targets a host's cell, and the host's name.

        :raises HostMappingNotFound, ServiceUnavailable:
        """
        # The database ignores letter case, and the message queue does not.
        found = objects.HostMapping.get_by_host(context, host)
        with nova_context.target_cell(context, found.cell_mapping) as targeted:
            if found.host not in self._hosts_up(targeted):
                raise exception.ServiceUnavailable()
            return targeted, found.host

    def list_devices(self, context: Any, host: str | None) -> Listing:
        """List one host's devices, or all. A host that is down is not asked.

        :raises HostMappingNotFound:
        """
        if host is None:
            mappings = objects.HostMappingList.get_all(context)
        else:
            mappings = [objects.HostMapping.get_by_host(context, host)]
        cells = {
            mapping.cell_mapping.uuid: mapping.cell_mapping
            for mapping in mappings
        }
        up = nova_context.scatter_gather_cells(
            context, cells.values(), RPC_TIMEOUT, self._hosts_up
        )
        asked = {
            mapping.host: mapping.cell_mapping
            for mapping in mappings
            # A cell that failed or timed out gives something other than a set.
            if isinstance(hosts := up[mapping.cell_mapping.uuid], set)
            and mapping.host in hosts
        }
        answers = _gather(
            lambda name: self._ask(context, asked[name], name), asked
        )
        devices, silent = [], {}
        for name in sorted(mapping.host for mapping in mappings):
            answer = answers.get(name, UNREACHABLE)
            if isinstance(answer, str):
                silent[name] = answer
            else:
                devices += [{'host': name, **device} for device in answer]
        return Listing(devices, silent)

    def _hosts_up(self, context: Any) -> set[str]:
        services = objects.ServiceList.get_by_binary(
            context, _BINARY, include_disabled=True
        )
        return {
            service.host
            for service in services
            if self._servicegroup.service_is_up(service)
        }

    def _ask(self, context: Any, cell: Any, host: str) -> Any:
        """Return a host's devices, or why it gave none."""
        # This runs in a new thread, whose log lines need the request id.
        context.update_store()
        try:
            with nova_context.target_cell(context, cell) as targeted:
                return self.rpc.list_otu_devices(targeted, host, RPC_TIMEOUT)
        except rpcapi.HostUnsupported:
            return UNSUPPORTED
        except Exception as exc:
            # Whatever is wrong with one host, the others are still shown.
            LOG.warning('Host %s did not list its devices: %r', host, exc)
            return UNREACHABLE


def _gather(
    ask: Callable[[str], Any], hosts: Mapping[str, object]
) -> dict[str, Any]:
    """Return the answers that come in time."""
    # Nova's own pool has only a few threads, which silent hosts would use up.
    pool = futures.ThreadPoolExecutor(_WORKERS)
    try:
        asking = {pool.submit(ask, host): host for host in hosts}
        # The hosts of the last batch get as long as those of the first.
        done, _ = futures.wait(
            asking, RPC_TIMEOUT * (2 if len(hosts) > _WORKERS else 1)
        )
        return {asking[call]: call.result() for call in done}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
