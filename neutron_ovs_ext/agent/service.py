"""The records of the ports that this host serves, and their Meta addresses."""

from collections.abc import Mapping
import dataclasses

from oslo_log import log as logging

from neutron_ovs_ext.agent import applier
from neutron_ovs_ext.agent import plugs
from neutron_ovs_ext.agent import recovery
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.model import records
from neutron_ovs_ext.switch import store

LOG = logging.getLogger(__name__)


class Service:
    """Not thread-safe: its caller serialises the changes.

    A change that fails part of the way is completed by making it again.
    """

    def __init__(
        self,
        address_range: addresses.Range,
        store: store.Store,
        applier: applier.Applier,
    ) -> None:
        self._address_range = address_range
        self._store = store
        self._applier = applier
        self._allocator = addresses.Allocator(address_range)
        self._records: dict[str, records.Record] = {}
        self._plugs = plugs.Plugs()
        # The ports whose withdrawal has failed part of the way.
        self._withdrawing: set[str] = set()

    @property
    def served(self) -> Mapping[str, records.Record]:
        return self._records

    @property
    def has_free_address(self) -> bool:
        return len(self._records) < len(self._address_range.slots)

    def is_tap_unchanged(self) -> bool:
        return self._applier.is_tap_unchanged()

    def restore(self) -> None:
        """Serve exactly the ports with a stored record, after any restart."""
        proxy_instances = self._applier.take_over()
        trusted, rejected = recovery.check_records(
            self._store.rows(), self._address_range, proxy_instances
        )
        for row, reason in rejected:
            self._discard(row, reason)
        self._allocator = addresses.Allocator(self._address_range)
        self._records = {}
        self._plugs = plugs.Plugs()
        self._withdrawing = set()
        for record in trusted:
            self._allocator.claim(record.address)
            self._records[record.guest.port_id] = record
            self._plugs.add(record.guest.port_id, record.plug)
            LOG.debug(
                'Port %s keeps %s, from its stored record',
                record.guest.port_id,
                record.address.ipv4,
            )
        self._applier.replace_all(trusted, proxy_instances)

    def serve(self, plug: guests.Plug, guest: guests.Guest) -> None:
        """Serve a port from the next :meth:`commit`.

        Its record is stored only by :meth:`save`.
        """
        # A later withdrawal would remove this port's flows or record.
        for other in self._plugs.overlapping(plug):
            if other != guest.port_id:
                self.withdraw(other)
        if guest.port_id in self._withdrawing:
            self.withdraw(guest.port_id)
        old = self._records.get(guest.port_id)
        if old and (old.plug, _owner(old.guest)) != (plug, _owner(guest)):
            LOG.debug(
                'Port %s cannot keep %s: its device, instance or project has '
                'changed',
                guest.port_id,
                old.address.ipv4,
            )
            self.withdraw(guest.port_id)
            old = None
        if old:
            record = dataclasses.replace(old, guest=guest)
        else:
            record = records.Record(plug, guest, self._allocator.take())
        self._records[guest.port_id] = record
        self._plugs.add(guest.port_id, plug)
        if not self._applier.stage(record):
            LOG.debug('The metadata of port %s is up to date', guest.port_id)
            return
        LOG.debug(
            'Port %s is trusted to send only from %s: Neutron allows it no '
            'other address. Replies can be forwarded only to its fixed IPs, '
            '%s.',
            guest.port_id,
            [f'{cidr} at {mac}' for mac, cidr in sorted(guest.sources)],
            sorted(guest.fixed_ips),
        )

    def commit(self) -> None:
        """Write the changes. If that fails, serve() each port again."""
        if written := self._applier.commit():
            LOG.info(
                'Serving metadata of %s',
                ', '.join(
                    f'instance {record.guest.identity.instance_id} to port '
                    f'{record.guest.port_id} as {record.address.ipv4}'
                    for record in written
                ),
            )

    def withdraw(self, port_id: str) -> None:
        """Stop serving a port. Its address is released last."""
        record = self._records[port_id]
        self._withdrawing.add(port_id)
        self._applier.remove(record.address)
        self._store.erase(record.plug)
        self._allocator.release(record.address)
        del self._records[port_id]
        self._plugs.discard(port_id)
        self._withdrawing.remove(port_id)
        LOG.info('No longer serving metadata to port %s', port_id)

    def save(self, plugged: Mapping[str, guests.Plug]) -> None:
        """Bring the stored records of these ports up to date.

        They are written together, because the switch stalls at each change of
        its database. They are compared first, because the agent may have
        written back an old copy of ``other_config``.
        """
        stored = self._store.read([plug.name for plug in plugged.values()])
        changed = []
        for port_id, plug in plugged.items():
            record = self._records.get(port_id)
            found = stored.get(plug.name, {})
            if record:
                # A write leaves the keys of a later release as they are.
                if not records.encode(record).items() <= found.items():
                    changed.append(record)
            elif found:
                self._store.erase(plug)
        if changed:
            self._store.write(changed)
            LOG.debug(
                'Saved the metadata records of ports %s',
                [record.guest.port_id for record in changed],
            )

    def present_plugs(self) -> set[guests.Plug]:
        """Return the devices that the integration bridge has now."""
        return {row.plug for row in self._store.rows()}

    def _discard(self, row: store.Row, reason: str) -> None:
        if row.has_device:
            LOG.error(
                'The stored metadata record of port %s (%s) is invalid: %s. '
                'The port will get a new address.',
                row.port_id,
                row.plug.name,
                reason,
            )
        else:
            LOG.debug(
                'The stored metadata record of port %s (%s) is not trusted: '
                '%s',
                row.port_id,
                row.plug.name,
                reason,
            )
        self._store.erase(row.plug)


def _owner(guest: guests.Guest) -> tuple[str, str]:
    return guest.identity.instance_id, guest.identity.project_id
