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

from nova_plugin.compute import rpc

LOG = logging.getLogger(__name__)

UNREACHABLE = 'unreachable'
UNSUPPORTED = 'unsupported'

#: The seconds that a listing gives the cells, and then the hosts.
PATIENCE = 5

_BINARY = 'nova-compute'
_WORKERS = 64


@dataclasses.dataclass(frozen=True)
class Listing:
    devices: list[dict[str, Any]]
    #: Why each host that gave no list did not.
    silent: Mapping[str, str]


class Fleet:
    def __init__(self) -> None:
        self.hosts = rpc.Client()
        self._servicegroup = servicegroup.API()

    def reach(self, context: Any, host: str) -> tuple[Any, str]:
        """Return a context in the cell of a host that is up, and its name.

        :raises HostMappingNotFound, ServiceUnavailable:
        """
        # The database ignores letter case, and the message queue does not.
        found = objects.HostMapping.get_by_host(context, host)
        with nova_context.target_cell(context, found.cell_mapping) as targeted:
            if found.host not in self._hosts_up(targeted):
                raise exception.ServiceUnavailable()
            return targeted, found.host

    def list(self, context: Any, host: str | None) -> Listing:
        """List one host's devices, or all. A host that is down is not asked.

        :raises HostMappingNotFound:
        """
        if host is None:
            mappings = objects.HostMappingList.get_all(context)
        else:
            mappings = [objects.HostMapping.get_by_host(context, host)]
        cells = {x.cell_mapping.uuid: x.cell_mapping for x in mappings}
        up = nova_context.scatter_gather_cells(
            context, cells.values(), PATIENCE, self._hosts_up
        )
        asked = {
            x.host: x.cell_mapping
            for x in mappings
            if isinstance(hosts := up[x.cell_mapping.uuid], set)
            and x.host in hosts
        }
        answers = _gather(lambda x: self._ask(context, asked[x], x), asked)
        devices, silent = [], {}
        for name in sorted(x.host for x in mappings):
            answer = answers.get(name, UNREACHABLE)
            if isinstance(answer, str):
                silent[name] = answer
            else:
                devices += [{'host': name, **x} for x in answer]
        return Listing(devices, silent)

    def _hosts_up(self, context: Any) -> set[str]:
        services = objects.ServiceList.get_by_binary(
            context, _BINARY, include_disabled=True
        )
        return {
            x.host for x in services if self._servicegroup.service_is_up(x)
        }

    def _ask(self, context: Any, cell: Any, host: str) -> Any:
        """Return a host's devices, or why it gave none."""
        try:
            with nova_context.target_cell(context, cell) as targeted:
                return self.hosts.list_otu_devices(targeted, host, PATIENCE)
        except rpc.StockHost:
            return UNSUPPORTED
        except Exception as exc:
            # Whatever is wrong with one host, the others are still shown.
            LOG.warning('Host %s did not list its devices: %r', host, exc)
            return UNREACHABLE


def _gather(
    ask: Callable[[str], Any], hosts: Mapping[str, object]
) -> dict[str, Any]:
    """Return the answers that come in time."""
    # Nova's own pool has a few threads, which silent hosts would use up.
    pool = futures.ThreadPoolExecutor(_WORKERS)
    try:
        asking = {pool.submit(ask, x): x for x in hosts}
        # The hosts of the last batch get as long as those of the first.
        done, _ = futures.wait(
            asking, PATIENCE * (2 if len(hosts) > _WORKERS else 1)
        )
        return {asking[x]: x.result() for x in done}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
