"""Writing the desired state to the switch and the proxy, in a safe order.

Flows let a guest send from a Meta address, and the proxy's map says which
instance that address is. So a port's map entries are added before its flows
and removed after them, and no guest ever has another's identity.
"""

from collections.abc import Collection, Mapping
import dataclasses
import threading

from oslo_log import log as logging

from neutron_ovs_ext.agent import desired
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.model import records
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import manager
from neutron_ovs_ext.proxy import runtime
from neutron_ovs_ext.switch import datapath
from neutron_ovs_ext.switch import flows

LOG = logging.getLogger(__name__)

# None stands for a flow whose write failed, so that the switch may have it.
_WrittenFlows = Mapping[flows.Match, flows.Actions | None]


@dataclasses.dataclass(repr=False)
class _Written:
    """What has been written to the host for one slot."""

    integration_flows: _WrittenFlows = dataclasses.field(default_factory=dict)
    meta_flows: _WrittenFlows = dataclasses.field(default_factory=dict)
    map_entries: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: The record that all of this was made from, unless a write failed.
    record: records.Record | None = None


class Applier:
    """A change that fails part of the way is completed by making it again.

    The caller serialises the changes. Only :meth:`restart_dead_proxy` may be
    called at any time, so that it never waits for the switch or for Neutron.
    """

    def __init__(
        self,
        datapath: datapath.Datapath,
        proxy: manager.Proxy,
        address_range: addresses.Range,
        secret: str,
    ) -> None:
        self._datapath = datapath
        self._proxy = proxy
        self._address_range = address_range
        self._secret = secret
        # By slot. It is empty until replace_all() has succeeded.
        self._written: dict[int, _Written] = {}
        # False from a failed change of the map until the proxy is replaced.
        self._is_map_known = True
        # Guards the proxy, that flag, and the slots and entries of _written.
        self._proxy_lock = threading.Lock()

    def proxy_instances(self) -> dict[str, str]:
        """Return the instance that the running proxy has for each Meta IP."""
        return config.instances(self._proxy.entries())

    def is_tap_unchanged(self) -> bool:
        return self._proxy.is_tap_unchanged()

    def replace_all(
        self,
        served: Collection[records.Record],
        proxy_instances: Mapping[str, str],
    ) -> None:
        """Serve exactly these ports, whatever the host had before.

        A port that keeps its address is served throughout. An address that
        changes its instance has no map entry while its flows change.
        """
        with self._proxy_lock:
            self._written = {}
        untrusted = _untrusted_ips(served, proxy_instances)
        self._proxy.remove_inherited(untrusted)
        self._topology = self._datapath.set_up()
        state = desired.state(served, self._topology, self._secret)
        self._datapath.replace_all(
            {slot: state[slot].integration_flows for slot in state},
            {slot: state[slot].meta_flows for slot in state},
        )
        for address in filter(None, map(self._address_range.find, untrusted)):
            self._datapath.end_connections(address)
        written = {
            slot: _Written(
                part.integration_flows, part.meta_flows, part.map_entries
            )
            for slot, part in state.items()
        }
        for record in served:
            written[record.address.slot].record = record
        with self._proxy_lock:
            self._proxy.start(_whole_map(written))
            self._written = written
            self._is_map_known = True
        LOG.debug('Applied the flows and map entries of %d ports', len(served))

    def apply(self, record: records.Record) -> bool:
        """Write what a port lacks. Return False if it was up to date."""
        address = record.address
        with self._proxy_lock:
            written = self._written.setdefault(address.slot, _Written())
        if written.record == record:
            return False
        written.record = None
        state = desired.state([record], self._topology, self._secret)
        wanted = state[address.slot]
        entries = self._set_map_entries(written, wanted.map_entries)
        integration = difference.between(
            wanted.integration_flows, written.integration_flows
        )
        meta = difference.between(wanted.meta_flows, written.meta_flows)
        written.integration_flows = _in_doubt(
            written.integration_flows, integration
        )
        written.meta_flows = _in_doubt(written.meta_flows, meta)
        self._datapath.update(address, integration, meta)
        written.integration_flows = wanted.integration_flows
        written.meta_flows = wanted.meta_flows
        written.record = record
        LOG.debug(
            'Applied the differences of port %s (%s). Map entries: %s. Flows '
            'of the integration bridge: %s. Flows of br-meta: %s.',
            record.guest.port_id,
            address.ipv4,
            entries,
            integration,
            meta,
        )
        return True

    def remove(self, address: addresses.Address) -> None:
        """Remove everything of an address, so that another port can get it."""
        written = self._written.get(address.slot)
        if written is None:
            return
        written.record = None
        written.integration_flows = dict.fromkeys(written.integration_flows)
        written.meta_flows = dict.fromkeys(written.meta_flows)
        self._datapath.remove(address, list(written.integration_flows))
        self._set_map_entries(written, {})
        with self._proxy_lock:
            del self._written[address.slot]
        LOG.debug(
            'Removed the flows, connections and map entries of %s',
            address.ipv4,
        )

    def restart_dead_proxy(self) -> None:
        with self._proxy_lock:
            # A new tap-meta has to be set up, by replace_all(), first.
            if not (self._written and self._proxy.is_tap_unchanged()):
                return
            if not self._proxy.is_running():
                LOG.error('The metadata proxy died; starting it.')
                self._is_map_known = False
            if not self._is_map_known:
                self._replace_proxy()

    def _set_map_entries(
        self, written: _Written, wanted: Mapping[str, str]
    ) -> difference.Difference[str, str]:
        with self._proxy_lock:
            changes = difference.between(wanted, written.map_entries)
            written.map_entries = wanted
            if self._is_map_known:
                try:
                    self._proxy.update(changes)
                except runtime.Unreachable as exc:
                    LOG.error('Replacing the metadata proxy. %s', exc)
                    self._is_map_known = False
            if not self._is_map_known:
                self._replace_proxy()
        return changes

    def _replace_proxy(self) -> None:
        # A reload would let it answer from its unknown map for a while.
        self._proxy.stop()
        self._proxy.start(_whole_map(self._written))
        self._is_map_known = True


def _untrusted_ips(
    served: Collection[records.Record], proxy_instances: Mapping[str, str]
) -> list[str]:
    """Return the Meta IPs of the running proxy that no record confirms."""
    recorded = {
        ip: record.guest.identity.instance_id
        for record in served
        for ip in (record.address.ipv4, record.address.ipv6)
    }
    untrusted = []
    for ip, instance_id in proxy_instances.items():
        if recorded.get(ip) != instance_id:
            LOG.debug(
                "The running proxy's entry for %s is not trusted: %s",
                ip,
                f'the address is recorded for another instance, {recorded[ip]}'
                if ip in recorded
                else 'no valid record has that address',
            )
            untrusted.append(ip)
    return untrusted


def _in_doubt(
    written: _WrittenFlows, changes: datapath.FlowDifference
) -> _WrittenFlows:
    """Mark the flows that are about to change, in case the write fails."""
    return {**written, **dict.fromkeys([*changes.to_write, *changes.stray])}


def _whole_map(written: Mapping[int, _Written]) -> dict[str, str]:
    return {
        key: value
        for slot_state in written.values()
        for key, value in slot_state.map_entries.items()
    }
