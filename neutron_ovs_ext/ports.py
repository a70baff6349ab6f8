"""What Neutron says of each port, from the agent's own cache."""

from typing import Any

from neutron.api.rpc.callbacks import resources
from neutron_lib import constants

from neutron_ovs_ext import guests


class Ports:
    def __init__(self, cache: Any, host: str) -> None:
        self._cache = cache
        self._host = host
        self._neighbours: dict[str, list[frozenset[guests.Neighbour]]] = {}

    def fetch(self, port_id: str) -> Any:
        """Return the port, asking the server only if it is not cached."""
        # Without the flag, the agent would take a first sight for a change.
        return self._cache.get_resource_by_id(
            resources.PORT, port_id, agent_restarted=True
        )

    def guest(self, port_id: str) -> guests.Guest | None:
        """Return what to serve on a port, if anything."""
        port = self.fetch(port_id)
        if port is None or not guests.is_served_on(port, self._host):
            return None
        return guests.from_port(port, self._neighbours_on(port.network_id))

    def forget_neighbours(self, network_id: str) -> bool:
        """Drop a network's DHCP ports, and tell whether they were known."""
        return self._neighbours.pop(network_id, None) is not None

    def _neighbours_on(self, network_id: str) -> frozenset[guests.Neighbour]:
        # The cache has no index, and this is asked for every port. The entry
        # is there before the search, so that a change meanwhile drops it.
        entry = self._neighbours.setdefault(network_id, [])
        if not entry:
            query = {
                'network_id': (network_id,),
                'device_owner': (constants.DEVICE_OWNER_DHCP,),
            }
            found = self._cache.get_resources(resources.PORT, query)
            entry.append(guests.neighbours_among(found))
        return entry[0]
