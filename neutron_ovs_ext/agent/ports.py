"""Neutron's view of each port, from the agent's own cache.

The cache asks the Neutron server the first time that it sees a query, and the
server may be slow or down. So only :meth:`Ports.fetch_wanted` makes such
queries, in a thread that nothing waits for.
"""

from collections.abc import Callable, Iterable
import threading
from typing import Any

from neutron.api.rpc.callbacks import resources
from neutron_lib import constants
from oslo_log import log as logging

from neutron_ovs_ext.model import guests

LOG = logging.getLogger(__name__)


class NotFetched(Exception):
    """The port is not in the cache yet."""


class Ports:
    def __init__(self, cache: Any, host: str) -> None:
        self._cache = cache
        self._host = host
        # By network, with None until it has been fetched. The cache has no
        # index, so each network is searched only when a DHCP port changes.
        self._neighbours: dict[str, frozenset[guests.Neighbour] | None] = {}
        self._absent: set[str] = set()
        self._wanted_ports: set[str] = set()
        self._wanted_networks: set[str] = set()
        #: Is set when there is something to fetch.
        self.has_wanted = threading.Event()

    def guest(
        self, port_id: str, known_neighbours: frozenset[guests.Neighbour]
    ) -> guests.Guest:
        """Return what to serve on a port, without asking the server.

        :param known_neighbours: used until the DHCP ports have been fetched
        :raises: NotFetched, guests.NotServed
        """
        port = self._cached(port_id)
        was_absent = port_id in self._absent
        self._absent.discard(port_id)
        if port is None:
            deleted = self._cache._deleted_ids_by_type[resources.PORT]
            if was_absent or port_id in deleted:
                raise guests.NotServed('Neutron has no such port')
            self._want(self._wanted_ports, port_id)
            raise NotFetched
        guests.check_served_on(port, self._host)
        if port.network_id not in self._neighbours:
            self._neighbours[port.network_id] = None
            self._want(self._wanted_networks, port.network_id)
        neighbours = self._neighbours[port.network_id]
        return guests.from_port(
            port, known_neighbours if neighbours is None else neighbours
        )

    def on_network(
        self, network_id: str, port_ids: Iterable[str]
    ) -> list[str]:
        return [
            port_id
            for port_id in port_ids
            if (port := self._cached(port_id))
            and port.network_id == network_id
        ]

    def dhcp_port_changed(self, network_id: str) -> None:
        if network_id in self._neighbours:
            LOG.debug('A DHCP port of network %s has changed', network_id)
            self._want(self._wanted_networks, network_id)

    def fetch_wanted(
        self,
        port_changed: Callable[[str], None],
        network_changed: Callable[[str], None],
    ) -> bool:
        """Fetch what guest() has lacked. Return False if any fetch failed."""
        self.has_wanted.clear()
        done = True
        for wanted, fetch, report in (
            (self._wanted_ports, self._fetch_port, port_changed),
            (self._wanted_networks, self._fetch_neighbours, network_changed),
        ):
            for resource_id in wanted.copy():
                # It is removed first, so that a concurrent change adds it.
                wanted.remove(resource_id)
                try:
                    fetch(resource_id)
                except Exception:
                    LOG.exception(
                        'Will ask Neutron again about %s', resource_id
                    )
                    wanted.add(resource_id)
                    done = False
                else:
                    report(resource_id)
        return done

    def _cached(self, port_id: str) -> Any:
        return self._cache._type_cache(resources.PORT).get(port_id)

    def _want(self, wanted: set[str], resource_id: str) -> None:
        wanted.add(resource_id)
        self.has_wanted.set()

    def _fetch_port(self, port_id: str) -> None:
        # Without the flag, the agent would treat a first fetch as an update.
        port = self._cache.get_resource_by_id(
            resources.PORT, port_id, agent_restarted=True
        )
        if port is None:
            self._absent.add(port_id)

    def _fetch_neighbours(self, network_id: str) -> None:
        query = {
            'network_id': (network_id,),
            'device_owner': (constants.DEVICE_OWNER_DHCP,),
        }
        found = self._cache.get_resources(resources.PORT, query)
        self._neighbours[network_id] = guests.neighbours_among(found)
