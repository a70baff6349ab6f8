"""Neutron's view of each port, from the agent's own cache."""

from typing import Any

from neutron.api.rpc.callbacks import resources
from neutron_lib import constants

from neutron_ovs_ext.model import guests


class Ports:
    def __init__(self, cache: Any, host: str) -> None:
        self._cache = cache
        self._host = host
        self._neighbours: dict[str, list[frozenset[guests.Neighbour]]] = {}

    def fetch(self, port_id: str) -> Any:
        """Return the port, asking the server only if it is not cached."""
        # Without the flag, the agent would treat a first fetch as an update.
        return self._cache.get_resource_by_id(
            resources.PORT, port_id, agent_restarted=True
        )

    def guest(self, port_id: str) -> guests.Guest:
        """Return what to serve on a port, or raise guests.NotServed."""
        port = self.fetch(port_id)
        if port is None:
            raise guests.NotServed('Neutron has no such port')
        guests.check_served_on(port, self._host)
        return guests.from_port(port, self._neighbours_on(port.network_id))

    def forget_neighbours(self, network_id: str) -> bool:
        """Drop a network's DHCP ports, and tell whether they were known."""
        return self._neighbours.pop(network_id, None) is not None

    def _neighbours_on(self, network_id: str) -> frozenset[guests.Neighbour]:
        # The agent's cache has no index, so each network is searched once.
        # The entry is added first, so that a concurrent change removes it.
        entry = self._neighbours.setdefault(network_id, [])
        if not entry:
            query = {
                'network_id': (network_id,),
                'device_owner': (constants.DEVICE_OWNER_DHCP,),
            }
            found = self._cache.get_resources(resources.PORT, query)
            entry.append(guests.neighbours_among(found))
        return entry[0]
