"""The ports that this host serves, and the safe order of each change.

Flows let a guest send from a Meta address, and the proxy's map says who that
is. So the map's entry is made before the flows, and outlives them.
"""

from collections.abc import Mapping
import dataclasses

from oslo_log import log as logging

from neutron_ovs_ext import addresses
from neutron_ovs_ext import datapath
from neutron_ovs_ext import guests
from neutron_ovs_ext import kernel
from neutron_ovs_ext import records
from neutron_ovs_ext import store
from neutron_ovs_ext.proxy import manager

LOG = logging.getLogger(__name__)


@dataclasses.dataclass
class Service:
    """Not safe for threads: its caller serialises the changes.

    A change that fails part of the way is completed by making it again.
    """

    address_range: addresses.Range
    store: store.Store
    datapath: datapath.Datapath
    proxy: manager.Proxy

    def __post_init__(self) -> None:
        self._allocator = addresses.Allocator(self.address_range)
        self._records: dict[str, records.Record] = {}
        self._complete: set[str] = set()

    @property
    def served(self) -> Mapping[str, records.Record]:
        return self._records

    def restore(self) -> None:
        """Serve exactly the stored ports, after any restart."""
        running = self.proxy.running_instances()
        self._load(running)
        served = self._records.values()
        kept = {
            ip
            for record in served
            for ip in (record.address.ipv4, record.address.ipv6)
            if running.get(ip) == record.guest.identity.instance_id
        }
        # Any address that changes hands has no identity while it does.
        gone = running.keys() - kept
        self.proxy.forget(gone)
        self.datapath.rebuild(served)
        for address in filter(None, map(self.address_range.find, gone)):
            kernel.end_connections(address)
        self.proxy.start(served)
        self._complete = set(self._records)

    def serve(self, plug: guests.Plug, guest: guests.Guest) -> None:
        """Serve a port. That outlasts the agent only after :meth:`save`."""
        old = self._records.get(guest.port_id)
        if old and (old.plug, _owner(old.guest)) != (plug, _owner(guest)):
            self.withdraw(guest.port_id)
            old = None
        if old and old.guest == guest and guest.port_id in self._complete:
            return
        address = old.address if old else self._allocator.take()
        record = records.Record(plug, guest, address)
        self._complete.discard(guest.port_id)
        self._records[guest.port_id] = record
        self.proxy.put(record)
        self.datapath.install(record)
        self._complete.add(guest.port_id)
        LOG.info(
            'Serving metadata of instance %s to port %s as %s',
            guest.identity.instance_id,
            guest.port_id,
            address.ipv4,
        )

    def withdraw(self, port_id: str) -> None:
        record = self._records[port_id]
        self._complete.discard(port_id)
        self.datapath.uninstall(record.address)
        self.proxy.remove(record.address)
        self.store.erase(record.plug)
        self._allocator.release(record.address)
        del self._records[port_id]
        LOG.info('No longer serving metadata to port %s', port_id)

    def save(self, plugs: Mapping[str, guests.Plug]) -> None:
        """Bring the stored records of these ports up to date.

        They are written together, as the switch is deaf while it digests each
        change of its database. They are compared first, as the agent may have
        written back an old copy of ``other_config``.
        """
        stored = self.store.read([plug.name for plug in plugs.values()])
        changed = []
        for port_id, plug in plugs.items():
            record, found = self._records.get(port_id), stored.get(plug.name)
            if record and found != records.encode(record):
                changed.append(record)
            elif found and not record:
                self.store.erase(plug)
        if changed:
            self.store.write(changed)

    def plugs(self) -> set[guests.Plug]:
        """Return the ports that the bridge has now."""
        return {row.plug for row in self.store.rows()}

    def _load(self, running: Mapping[str, str]) -> None:
        found = []
        for row in self.store.rows():
            if not row.stored:
                continue
            if not row.has_device:
                self.store.erase(row.plug)
                continue
            try:
                found.append(
                    records.decode(
                        row.stored, row.port_id, row.plug, self.address_range
                    )
                )
            except records.CorruptRecord as exc:
                self._discard(row.port_id, row.plug, str(exc))
        # Of two that claim one address, the one that has been using it wins.
        found.sort(
            key=lambda x: (
                running.get(x.address.ipv4) != x.guest.identity.instance_id
            )
        )
        self._allocator = addresses.Allocator(self.address_range)
        self._records = {}
        for record in found:
            port_id = record.guest.port_id
            if port_id in self._records:
                self._discard(port_id, record.plug, 'the port has another')
            elif self._allocator.claim(record.address):
                self._records[port_id] = record
            else:
                problem = f'another port has {record.address.ipv4}'
                self._discard(port_id, record.plug, problem)

    def _discard(self, port_id: str, plug: guests.Plug, problem: str) -> None:
        LOG.error(
            'The stored metadata record of port %s (%s) is invalid: %s. The '
            'port will get a new address.',
            port_id,
            plug.name,
            problem,
        )
        self.store.erase(plug)


def _owner(guest: guests.Guest) -> tuple[str, str]:
    return guest.identity.instance_id, guest.identity.project_id
