"""Reading and writing the records on the integration bridge's ports."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from ovsdbapp.backend.ovs_idl import transaction

from neutron_ovs_ext.model import guests
from neutron_ovs_ext.model import records


class Row(NamedTuple):
    """A port of the bridge, with the keys of a record that it has."""

    port_id: str
    #: The instance, if it was Nova that plugged the port.
    instance_id: str
    plug: guests.Plug
    stored: dict[str, str]
    #: The MAC address that the port was plugged with.
    attached_mac: str

    @property
    def has_device(self) -> bool:
        """Whether the device exists. OVSDB keeps the row of a deleted one."""
        return isinstance(self.plug.ofport, int) and self.plug.ofport > 0


class Store:
    def __init__(self, bridge: Any) -> None:
        self._bridge = bridge

    def rows(self) -> Iterator[Row]:
        interfaces = {
            row['name']: row
            for row in self._list('Interface', 'external_ids', 'ofport')
        }
        for port in self._list('Port', 'other_config'):
            interface = interfaces.get(port['name'])
            if interface:
                yield Row(
                    interface['external_ids'].get('iface-id', ''),
                    interface['external_ids'].get('vm-uuid', ''),
                    guests.Plug(port['name'], interface['ofport']),
                    _record_keys(port['other_config']),
                    interface['external_ids'].get('attached-mac', '').lower(),
                )

    def read(self, names: Collection[str]) -> dict[str, dict[str, str]]:
        """Return what is stored on each of these ports that still exists."""
        api = self._bridge.ovsdb
        # lookup() uses an index, while db_list() would go through every port.
        with api.ovsdb_connection.lock:
            return {
                name: _record_keys(row.other_config)
                for name in names
                if (row := api.lookup('Port', name, default=None))
            }

    def write(self, changed: Collection[records.Record]) -> None:
        self._commit(
            *(
                self._bridge.ovsdb.db_set(
                    'Port',
                    record.plug.name,
                    ('other_config', records.encode(record)),
                    if_exists=True,
                )
                for record in changed
            )
        )

    def erase(self, plug: guests.Plug) -> None:
        """Remove a whole record, so that the next one inherits no key."""
        stored = self.read([plug.name]).get(plug.name, {})
        self._commit(
            self._bridge.ovsdb.db_remove(
                'Port',
                plug.name,
                'other_config',
                *{*records.KEYS, *stored},
                if_exists=True,
            )
        )

    def _list(self, table: str, *columns: str) -> Any:
        return self._bridge.get_ports_attributes(
            table, columns=['name', *columns], if_exists=True
        )

    def _commit(self, *commands: Any) -> None:
        # The usual transaction also waits for ovs-vswitchd to reconfigure
        # every port, and these keys mean nothing to it.
        api = self._bridge.ovsdb
        with transaction.Transaction(
            api, api.ovsdb_connection, check_error=True
        ) as txn:
            txn.extend(commands)


def _record_keys(other_config: Mapping[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in other_config.items()
        if key.startswith(records.KEY_PREFIX)
    }
