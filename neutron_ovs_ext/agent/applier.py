"""Writing the desired state to the switch and the proxy, in a safe order.

Flows let a guest send from a Meta address, and the proxy's map says which
instance that address is. So a port's map entries are added before its flows
and removed after them, and no guest ever has another's identity.
"""

from collections.abc import Collection, Iterable, Mapping
import dataclasses
from typing import NamedTuple

from oslo_log import log as logging

from neutron_ovs_ext.agent import desired
from neutron_ovs_ext.agent import supervisor
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.model import records
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.switch import datapath
from neutron_ovs_ext.switch import flows

LOG = logging.getLogger(__name__)

# None stands for a flow whose write failed, so that the switch may have it.
_WrittenFlows = Mapping[flows.Match, flows.Actions | None]


@dataclasses.dataclass(repr=False)
class _Written:
    """The flows that have been written for one slot."""

    integration_flows: _WrittenFlows = dataclasses.field(default_factory=dict)
    meta_flows: _WrittenFlows = dataclasses.field(default_factory=dict)
    #: The record that they were made from, unless a write failed.
    record: records.Record | None = None


class _Staged(NamedTuple):
    record: records.Record
    wanted: desired.SlotState
    change: datapath.Change


class Applier:
    """Not thread-safe: its caller serialises the changes.

    A change that fails part of the way is completed by making it again.
    """

    def __init__(
        self,
        datapath: datapath.Datapath,
        proxy: supervisor.Supervisor,
        secret: str,
    ) -> None:
        self._datapath = datapath
        self._proxy = proxy
        self._secret = secret
        # Both are by slot.
        self._written: dict[int, _Written] = {}
        self._staged: dict[int, _Staged] = {}

    def take_over(self) -> dict[str, str]:
        """Return the instance that the running proxy has for each Meta IP.

        :meth:`replace_all` has to follow.
        """
        return config.instances(self._proxy.take_over())

    def is_tap_unchanged(self) -> bool:
        return self._datapath.is_tap_unchanged()

    def replace_all(
        self,
        served: Collection[records.Record],
        proxy_instances: Mapping[str, str],
    ) -> None:
        """Serve exactly these ports, whatever the host had before.

        A port that keeps its address is served throughout. An address that
        changes its instance has no map entry while its flows change.
        """
        self._written, self._staged = {}, {}
        untrusted = _untrusted_ips(served, proxy_instances)
        self._proxy.remove_inherited(untrusted)
        self._topology = self._datapath.set_up()
        state = desired.state(served, self._topology, self._secret)
        self._proxy.make_way()
        self._datapath.replace_all(
            {slot: state[slot].integration_flows for slot in state},
            {slot: state[slot].meta_flows for slot in state},
        )
        self._datapath.end_connections_except(
            [
                record.address
                for record in served
                if record.address.ipv4 not in untrusted
            ]
        )
        self._proxy.start(_map_entries(state.values()))
        for record in served:
            self._mark_written(record, state[record.address.slot])
        LOG.debug('Applied the flows and map entries of %d ports', len(served))

    def stage(self, record: records.Record) -> bool:
        """Have the next commit write what a port lacks, if it lacks any."""
        address = record.address
        written = self._written.setdefault(address.slot, _Written())
        if written.record == record:
            return False
        wanted = desired.slot_state(record, self._topology, self._secret)
        integration = difference.between(
            wanted.integration_flows, written.integration_flows
        )
        meta = difference.between(wanted.meta_flows, written.meta_flows)
        self._written[address.slot] = _Written(
            _in_doubt(written.integration_flows, integration),
            _in_doubt(written.meta_flows, meta),
        )
        self._staged[address.slot] = _Staged(
            record, wanted, datapath.Change(address, integration, meta)
        )
        LOG.debug(
            'Applying the differences of port %s (%s). Flows of the '
            'integration bridge: %s. Flows of br-meta: %s.',
            record.guest.port_id,
            address.ipv4,
            integration,
            meta,
        )
        return True

    def commit(self) -> list[records.Record]:
        """Write the staged ports together, and return their records.

        A round trip to the switch costs far more than the flows that it
        carries, and takes longer the more ports the switch has.
        """
        staged, self._staged = list(self._staged.values()), {}
        if staged:
            self._proxy.put(_map_entries(port.wanted for port in staged))
            self._datapath.update([port.change for port in staged])
        for port in staged:
            self._mark_written(port.record, port.wanted)
        return [port.record for port in staged]

    def remove(self, address: addresses.Address) -> None:
        """Remove everything of an address, so that another port can get it."""
        self._staged.pop(address.slot, None)
        written = self._written.get(address.slot)
        if written is None:
            return
        written.record = None
        written.integration_flows = dict.fromkeys(written.integration_flows)
        written.meta_flows = dict.fromkeys(written.meta_flows)
        self._datapath.remove(address, list(written.integration_flows))
        self._proxy.remove([address.ipv4, address.ipv6])
        del self._written[address.slot]
        LOG.debug(
            'Removed the flows, connections and map entries of %s',
            address.ipv4,
        )

    def _mark_written(
        self, record: records.Record, state: desired.SlotState
    ) -> None:
        self._written[record.address.slot] = _Written(
            state.integration_flows, state.meta_flows, record
        )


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


def _map_entries(states: Iterable[desired.SlotState]) -> dict[str, str]:
    return {
        key: value
        for state in states
        for key, value in state.map_entries.items()
    }
