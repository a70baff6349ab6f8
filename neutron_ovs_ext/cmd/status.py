"""How the switch and the proxy differ from what the stored records require."""

import collections
from collections.abc import Iterable, Iterator, Mapping
import dataclasses
import re
from typing import Any

from neutron.agent.common import ovs_lib

from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext.agent import desired
from neutron_ovs_ext.agent import recovery
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.model import records
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import manager
from neutron_ovs_ext.proxy import runtime
from neutron_ovs_ext.switch import flows
from neutron_ovs_ext.switch import ofctl
from neutron_ovs_ext.switch import store
from neutron_ovs_ext.switch import topology

PROXY = 'proxy'


@dataclasses.dataclass(frozen=True)
class Host:
    """What was read from the switch and the proxy."""

    rows: list[store.Row]
    topology: topology.Topology
    integration_bridge: str
    integration_flows: list[ofctl.Flow]
    meta_flows: list[ofctl.Flow]
    map_entries: Mapping[str, str] = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Fault:
    """A flow or a map entry that is not as it should be."""

    #: ``missing``, ``wrong`` or ``stray``.
    kind: str
    #: A bridge's name, or ``proxy``.
    where: str
    #: The flow, or the entry's key. An entry's value holds a signature.
    what: str


@dataclasses.dataclass(frozen=True)
class PortStatus:
    port: str
    device: str
    instance: str = ''
    meta_ipv4: str = ''
    meta_ipv6: str = ''
    meta_mac: str = ''
    flows: bool = False
    proxy: bool = False
    #: Why the port is not served at all.
    problem: str = ''
    faults: tuple[Fault, ...] = ()


@dataclasses.dataclass(frozen=True)
class Report:
    ports: list[PortStatus]
    #: The faults in the shared flows, and the strays that name no served port.
    host_faults: list[Fault]

    @property
    def is_healthy(self) -> bool:
        return not self.host_faults and all(
            port.flows and port.proxy for port in self.ports
        )


def read_host(int_br: Any, options: settings.Settings) -> Host:
    meta_br = ovs_lib.OVSBridge(names.META_BRIDGE)
    # A proxy that listens on a former tap-meta serves none of its entries.
    is_listening = manager.listens_on_tap(options.folder)
    return Host(
        rows=list(store.Store(int_br).rows()),
        topology=topology.Topology.from_settings(
            options,
            to_meta=_ofport(int_br, names.TO_META),
            to_int=_ofport(meta_br, names.TO_INT),
            tap=_ofport(meta_br, names.TAP),
        ),
        integration_bridge=int_br.br_name,
        integration_flows=ofctl.dump(int_br),
        meta_flows=ofctl.dump(meta_br),
        map_entries=(
            runtime.Runtime(options.folder).entries() if is_listening else {}
        ),
    )


def _ofport(bridge: Any, name: str) -> int:
    """Return a port's OpenFlow number, or else 0, which no port has."""
    for row in bridge.get_ports_attributes(
        'Interface', columns=['ofport'], ports=[name], if_exists=True
    ):
        if isinstance(row['ofport'], int):
            return max(row['ofport'], 0)
    return 0


def compare(host: Host, options: settings.Settings) -> Report:
    trusted, rejected = recovery.check_records(
        host.rows, options.addresses, config.instances(host.map_entries)
    )
    state = desired.state(trusted, host.topology, options.nova.secret)
    slots = _slots_by_word(trusted)
    faults = collections.defaultdict(list)
    for slot, fault in _faults(host, state):
        if slot is None:
            slot = _slot_named_by(fault, slots)
        faults[slot].append(fault)
    host_faults = faults[desired.SHARED]

    by_device = {
        record.plug.name: _served(
            record, faults[record.address.slot], host_faults, options
        )
        for record in trusted
    }
    for row, reason in rejected:
        problem = f'its record is invalid: {reason}'
        by_device[row.plug.name] = _unserved(row, problem)
    for row in host.rows:
        if row.instance_id and not row.stored:
            problem = "it is down, or the agent's debug log says why"
            by_device[row.plug.name] = _unserved(row, problem)
    return Report([by_device[name] for name in sorted(by_device)], host_faults)


def _faults(
    host: Host, state: Mapping[int, desired.SlotState]
) -> Iterator[tuple[int | None, Fault]]:
    """Yield each fault with its slot, which a stray does not have."""
    to_meta = host.topology.to_meta
    yield from _flow_faults(
        host.integration_bridge,
        {slot: state[slot].integration_flows for slot in state},
        # The rest of the integration bridge's flows are Neutron's.
        [
            flow
            for flow in host.integration_flows
            if (flow.table == 0 and flow.priority in flows.PRIORITIES)
            or flow.comes_from(to_meta)
            or flow.goes_to(to_meta)
        ],
    )
    yield from _flow_faults(
        names.META_BRIDGE,
        {slot: state[slot].meta_flows for slot in state},
        [
            flow
            for flow in host.meta_flows
            if not (flow.table == flows.LEARNT_TABLE and flow.expires)
        ],
    )
    slots = {key: slot for slot in state for key in state[slot].map_entries}
    entries = {
        key: state[slot].map_entries[key] for key, slot in slots.items()
    }
    for kind, key in _by_kind(difference.between(entries, host.map_entries)):
        yield slots.get(key), Fault(kind, PROXY, key)


def _flow_faults(
    bridge: str, by_slot: Mapping[int, flows.Flows], dumped: list[ofctl.Flow]
) -> Iterator[tuple[int | None, Fault]]:
    slot_of = {match: slot for slot in by_slot for match in by_slot[slot]}
    rendered = ofctl.render(
        {match: by_slot[slot][match] for match, slot in slot_of.items()}
    )
    slots = {_key(flow): slot_of[match] for match, flow in rendered.items()}
    wanted = {_key(flow): _effect(flow) for flow in rendered.values()}
    present = {_key(flow): _effect(flow) for flow in dumped}
    for kind, key in _by_kind(difference.between(wanted, present)):
        effect = wanted[key] if kind == 'missing' else present[key]
        yield slots.get(key), Fault(kind, bridge, f'{key} {effect}')


def _key(flow: ofctl.Flow) -> str:
    return f'table={flow.table},{flow.match}'


def _effect(flow: ofctl.Flow) -> str:
    return f'actions={flow.actions}{" (expires)" if flow.expires else ""}'


def _by_kind(
    found: difference.Difference[str, str],
) -> Iterator[tuple[str, str]]:
    yield from (('missing', key) for key in found.missing)
    yield from (('wrong', key) for key in found.wrong)
    yield from (('stray', key) for key in found.stray)


def _slots_by_word(served: Iterable[records.Record]) -> dict[str, int]:
    """Return the slot for each word by which a flow can name a port."""
    return {
        word: record.address.slot
        for record in served
        for word in (
            f'in_port={record.plug.ofport}',
            record.address.mac,
            record.address.ipv4,
            record.address.ipv6,
        )
    }


def _slot_named_by(stray: Fault, slots: Mapping[str, int]) -> int:
    words = re.split(r'[ ,()=]|set_field:|->', stray.what)
    # The ports of br-meta have numbers of their own.
    if stray.where != names.META_BRIDGE:
        words = re.findall(r'in_port=\d+', stray.what) + words
    return next(
        (slots[word] for word in words if word in slots), desired.SHARED
    )


def _served(
    record: records.Record,
    faults: list[Fault],
    host_faults: list[Fault],
    options: settings.Settings,
) -> PortStatus:
    # Every port needs the shared flows.
    shared = [fault for fault in host_faults if fault.kind != 'stray']
    return PortStatus(
        port=record.guest.port_id,
        device=record.plug.name,
        instance=record.guest.identity.instance_id,
        meta_ipv4=record.address.ipv4,
        meta_ipv6=record.address.ipv6 if 6 in options.ip_versions else '',
        meta_mac=record.address.mac,
        flows=all(fault.where == PROXY for fault in faults + shared),
        proxy=all(fault.where != PROXY for fault in faults),
        faults=tuple(faults),
    )


def _unserved(row: store.Row, problem: str) -> PortStatus:
    return PortStatus(
        row.port_id, row.plug.name, row.instance_id, problem=problem
    )
