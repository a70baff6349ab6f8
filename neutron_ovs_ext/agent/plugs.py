"""Which port is plugged in where on the integration bridge."""

from collections.abc import Iterator, Mapping

from neutron_ovs_ext.model import guests


class Plugs(Mapping[str, guests.Plug]):
    """Plugs by port id. No two share a device name or an OpenFlow number."""

    def __init__(self) -> None:
        self._by_port: dict[str, guests.Plug] = {}
        self._port_by_name: dict[str, str] = {}
        self._port_by_ofport: dict[int, str] = {}

    def __getitem__(self, port_id: str) -> guests.Plug:
        return self._by_port[port_id]

    def __iter__(self) -> Iterator[str]:
        # A copy, because another thread may add a port during the iteration.
        return iter(list(self._by_port))

    def __len__(self) -> int:
        return len(self._by_port)

    def overlapping(self, plug: guests.Plug) -> list[str]:
        """Return the ports that have a plug's name or OpenFlow number."""
        holders = {
            self._port_by_name.get(plug.name),
            self._port_by_ofport.get(plug.ofport),
        }
        return sorted(filter(None, holders))

    def add(self, port_id: str, plug: guests.Plug) -> list[str]:
        """Record a port's plug, and return the ports that it displaces."""
        if self._by_port.get(port_id) == plug:
            return []
        self.discard(port_id)
        displaced = self.overlapping(plug)
        for other in displaced:
            self.discard(other)
        self._by_port[port_id] = plug
        self._port_by_name[plug.name] = port_id
        self._port_by_ofport[plug.ofport] = port_id
        return displaced

    def discard(self, port_id: str) -> None:
        if plug := self._by_port.pop(port_id, None):
            del self._port_by_name[plug.name]
            del self._port_by_ofport[plug.ofport]
