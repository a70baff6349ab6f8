"""Writing flows to br-int and br-meta."""

from collections.abc import Collection, Iterable, Mapping
from concurrent import futures
import secrets
from typing import Any, NamedTuple

from oslo_log import log as logging

from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.switch import bridges
from neutron_ovs_ext.switch import flows
from neutron_ovs_ext.switch import kernel
from neutron_ovs_ext.switch import openflow
from neutron_ovs_ext.switch import sockets
from neutron_ovs_ext.switch import tap
from neutron_ovs_ext.switch import topology

LOG = logging.getLogger(__name__)

FlowDifference = difference.Difference[flows.Match, flows.Actions]

# Slot 0xFFFF does not exist, so no port's flows have this cookie.
_HOLD_COOKIE = 0xFFFF


class Change(NamedTuple):
    """How the flows of one port have to change on each bridge."""

    address: addresses.Address
    integration: FlowDifference
    meta: FlowDifference


class Datapath:
    """The two bridges. The caller keeps track of which flows they have."""

    def __init__(
        self, int_br: Any, conf: Any, options: settings.Settings
    ) -> None:
        self._int_br = int_br
        self._conf = conf
        self._options = options
        self._tap_index: int | None = None

    def set_up(self) -> topology.Topology:
        """Create whatever is missing of br-meta, its ports and tap-meta."""
        # The old bridge object would wait for minutes for its datapath id.
        self._meta_br = bridges.meta_bridge(self._int_br)
        bridges.ensure(self._int_br, self._meta_br, self._conf, self._options)
        self._tap_index = tap.index()
        kernel.configure_tap(self._options)
        self._topology = topology.Topology.from_settings(
            self._options,
            to_meta=bridges.ofport(self._int_br, names.TO_META),
            to_int=bridges.ofport(self._meta_br, names.TO_INT),
            tap=bridges.ofport(self._meta_br, names.TAP),
        )
        return self._topology

    def is_tap_unchanged(self) -> bool:
        """Tell whether tap-meta is still the one that was set up."""
        return self._tap_index == tap.index()

    def replace_all(
        self,
        integration: Mapping[int, flows.Flows],
        meta: Mapping[int, flows.Flows],
    ) -> None:
        """Leave the bridges with exactly these flows, given by slot.

        The flows are added under new cookies before those with old cookies
        are removed, so a port that was already served loses no packet.
        """
        self._replace_meta_flows(meta)
        self._replace_integration_flows(integration.values())

    def update(self, changes: Iterable[Change]) -> None:
        """Add the flows of some ports, or bring them up to date."""
        int_batch, meta_batch = openflow.Batch(), openflow.Batch()
        for address, integration, meta in changes:
            int_batch.remove(integration.stray)
            int_batch.add(integration.to_write, self._integration_cookie)
            meta_batch.remove(meta.stray)
            meta_batch.add(meta.to_write, self._meta_cookie(address.slot))
        # Each bridge drops the packets that the other is not ready for, so
        # both can be written at once.
        with futures.ThreadPoolExecutor(1) as pool:
            meta_sent = pool.submit(meta_batch.send, self._meta_br)
            int_batch.send(self._int_br)
            meta_sent.result()

    def remove(
        self, address: addresses.Address, integration: Iterable[flows.Match]
    ) -> None:
        """Remove a port's flows from both bridges, and end its connections."""
        batch = openflow.Batch()
        batch.remove(integration)
        batch.send(self._int_br)
        batch = openflow.Batch()
        # Removing by cookie removes the learnt flows too.
        batch.remove_cookie(self._meta_cookie(address.slot))
        batch.send(self._meta_br)
        if address in sockets.connected(self._options.addresses):
            self._end_connections(address)

    def end_connections_except(
        self, kept: Collection[addresses.Address]
    ) -> None:
        """End the connections of every Meta address but these."""
        for address in sockets.connected(self._options.addresses) - {*kept}:
            self._end_connections(address)

    def hold_connections(self, hold: bool) -> None:
        """Make guests wait with new connections, or let them through again."""
        batch = openflow.Batch()
        if hold:
            batch.add(flows.hold_flows(self._topology), _HOLD_COOKIE)
        else:
            batch.remove_cookie(_HOLD_COOKIE)
        batch.send(self._meta_br)

    def _end_connections(self, address: addresses.Address) -> None:
        """Keep a last port's replies from being resent to the next port.

        Some kernels cannot close a connection, so conntrack forgets it too.
        A flush walks the host's whole table while the switch waits, which is
        why it is made only for an address that has a connection.
        """
        batch = openflow.Batch()
        batch.flush_zone(address.zone)
        batch.send(self._meta_br)
        sockets.end_connections(address)

    def _meta_cookie(self, slot: int) -> int:
        return self._meta_cookie_base + slot

    def _replace_meta_flows(self, by_slot: Mapping[int, flows.Flows]) -> None:
        stale = {flow.cookie for flow in self._meta_br.dump_flows()}
        stale.discard(_HOLD_COOKIE)
        self._meta_cookie_base = secrets.randbits(47) << 16
        batch = openflow.Batch()
        for slot, slot_flows in by_slot.items():
            batch.add(slot_flows, self._meta_cookie(slot))
        _send_and_remove_stale(batch, self._meta_br, stale)

    def _replace_integration_flows(
        self, flows_of_slots: Iterable[flows.Flows]
    ) -> None:
        # Each of the extension's cookies is on a flow from the patch port.
        stale = {
            flow.cookie
            for flow in self._int_br.dump_flows(0)
            if flow.match.get('in_port') == self._topology.to_meta
        }
        # The agent removes flows whose cookie it has not handed out.
        self._integration_cookie = self._int_br.request_cookie()
        batch = openflow.Batch()
        for slot_flows in flows_of_slots:
            batch.add(slot_flows, self._integration_cookie)
        _send_and_remove_stale(batch, self._int_br, stale)


def _send_and_remove_stale(
    batch: openflow.Batch, bridge: Any, stale_cookies: set[int]
) -> None:
    for cookie in stale_cookies:
        batch.remove_cookie(cookie)
    batch.send(bridge)
    LOG.debug(
        'Rewrote the metadata flows of %s, and removed those of %d earlier '
        'cookies',
        bridge.br_name,
        len(stale_cookies),
    )
