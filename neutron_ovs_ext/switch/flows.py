"""The OpenFlow rules of the datapath.

br-int identifies the port that sends a request, by ingress port and source
addresses, and tells br-meta by making the port's Meta MAC the frame's
destination. br-meta then translates the guest's IP address to the Meta IP, in
the port's own conntrack zone. A reply takes the same way back, with the Meta
MAC as its source, and br-int delivers it so that the guest cannot forward it.
"""

from collections.abc import Iterator, Mapping
import ipaddress
from typing import Any, NamedTuple

from os_ken.lib.packet import arp
from os_ken.lib.packet import ether_types
from os_ken.lib.packet import icmpv6
from os_ken.lib.packet import in_proto
from os_ken.ofproto import ofproto_v1_3 as ofp

from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import records
from neutron_ovs_ext.switch import actions
from neutron_ovs_ext.switch import topology

METADATA_IPV4 = '169.254.169.254'
METADATA_IPV6 = 'fe80::a9fe:a9fe'
METADATA_PORT = 80
_SOLICITED_NODE = 'ff02::1:fffe:a9fe'

# Above the agent's own flows in br-int's first table, so before the firewall.
_PRIORITY = 210
_DROP_PRIORITY = _PRIORITY - 1
_FIXED_IP_PRIORITY = _HOLD_PRIORITY = _PRIORITY + 1
PRIORITIES = (_DROP_PRIORITY, _PRIORITY, _FIXED_IP_PRIORITY)

# The tables of br-meta.
_CLASSIFY = 0
_EGRESS_NAT = 80
_EGRESS_OUTPUT = 87
_ARP_RESPONDER = 90
_INGRESS_NAT = 91
_INGRESS_OUTPUT = 92
#: Holds only learnt flows, which return neighbour advertisements.
LEARNT_TABLE = 93

# The datapath caches a solicitation's actions for 10 s, and a cached one
# learns nothing. So the learnt flow has to last longer than that.
_LEARNT_SECONDS = 60
_CT_REPLY, _CT_INVALID, _CT_TRACKED = 0x08, 0x10, 0x20
_SYN = 0x02

_UNTAGGED = {'vlan_vid': ofp.OFPVID_NONE}
_ARP_REQUEST = {
    'eth_type': ether_types.ETH_TYPE_ARP,
    'arp_op': arp.ARP_REQUEST,
}
_ICMPV6 = {
    'eth_type': ether_types.ETH_TYPE_IPV6,
    'ip_proto': in_proto.IPPROTO_ICMPV6,
}
_SOLICITATION = {
    **_ICMPV6,
    'icmpv6_type': icmpv6.ND_NEIGHBOR_SOLICIT,
    'ipv6_nd_target': METADATA_IPV6,
}
_ADVERTISEMENT = {**_ICMPV6, 'icmpv6_type': icmpv6.ND_NEIGHBOR_ADVERT}
_TCP = {
    4: {'eth_type': ether_types.ETH_TYPE_IP, 'ip_proto': in_proto.IPPROTO_TCP},
    6: {
        'eth_type': ether_types.ETH_TYPE_IPV6,
        'ip_proto': in_proto.IPPROTO_TCP,
    },
}
_METADATA = {4: METADATA_IPV4, 6: METADATA_IPV6}


class Match(NamedTuple):
    """What identifies a flow on its bridge."""

    table: int
    priority: int
    fields: tuple[tuple[str, Any], ...]


Actions = tuple[actions.Action, ...]
Flows = Mapping[Match, Actions]
_Flow = tuple[Match, Actions]


def _flow(
    table: int,
    fields: dict[str, Any],
    *flow_actions: actions.Action,
    priority: int = _PRIORITY,
) -> _Flow:
    return Match(table, priority, tuple(sorted(fields.items()))), flow_actions


def shared_integration_flows(topology: topology.Topology) -> Flows:
    """Return br-int's flow that drops what br-meta sends to no served port."""
    from_meta = {'in_port': topology.to_meta}
    return dict([_flow(0, from_meta, priority=_DROP_PRIORITY)])


def integration_flows(
    topology: topology.Topology, record: records.Record
) -> Flows:
    """Return br-int's flows for a port."""
    return dict(
        [*_request_flows(topology, record), *_reply_flows(topology, record)]
    )


def _request_flows(
    topology: topology.Topology, record: records.Record
) -> Iterator[_Flow]:
    guest, ofport = record.guest, record.plug.ofport
    identify = (
        actions.SetField('eth_dst', record.address.mac),
        actions.Output(topology.to_meta),
    )
    for mac in sorted(guest.source_macs):
        sender = {'in_port': ofport, 'eth_src': mac, **_UNTAGGED}
        for next_hop, next_hop_mac in (
            (METADATA_IPV4, topology.gateway.mac),
            *sorted(guest.neighbours),
        ):
            yield _flow(
                0,
                {**sender, **_ARP_REQUEST, 'arp_tpa': next_hop},
                *_arp_reply(next_hop, next_hop_mac),
            )
        if 6 in topology.ip_versions:
            yield _flow(0, {**sender, **_SOLICITATION}, *identify)
    for source in sorted(guest.sources):
        network = ipaddress.ip_network(source.cidr)
        if network.version not in topology.ip_versions:
            continue
        fields = {
            'in_port': ofport,
            'eth_src': source.mac,
            **_UNTAGGED,
            **_TCP[network.version],
            f'ipv{network.version}_dst': _METADATA[network.version],
            'tcp_dst': METADATA_PORT,
        }
        if network.version == 6:
            # The switch compares MAC addresses first, and so does not look at
            # the IPv6 addresses of the port's other packets. If it did, it
            # would have to cache a flow for each of the guest's peers.
            fields['eth_dst'] = topology.gateway.mac
        if network.prefixlen:
            fields[f'ipv{network.version}_src'] = (
                str(network.network_address),
                str(network.netmask),
            )
        yield _flow(0, fields, *identify)


def _reply_flows(
    topology: topology.Topology, record: records.Record
) -> Iterator[_Flow]:
    """Deliver replies to the guest, and to no client behind it.

    A request that the guest has routed or bridged for a client looks like one
    from its own virtual IP. But the guest cannot route a reply whose hop limit
    is 1, and does not bridge one that is sent to its own MAC address.
    """
    guest = record.guest
    reply = {'in_port': topology.to_meta, 'eth_src': record.address.mac}
    deliver = (
        actions.SetField('eth_src', topology.gateway.mac),
        actions.Output(record.plug.ofport),
    )
    if 6 in topology.ip_versions:
        # Neighbour discovery is valid only with its hop limit of 255.
        yield _flow(0, {**reply, **_ADVERTISEMENT}, *deliver)
    if guest.mac:
        for version in topology.ip_versions:
            yield _flow(
                0,
                {**reply, **_TCP[version]},
                actions.SetHopLimit(1),
                actions.SetField('eth_dst', guest.mac),
                *deliver,
            )
    hop_limit = topology.hop_limit
    limit = [actions.SetHopLimit(hop_limit)] if hop_limit else []
    for fixed_ip in sorted(guest.fixed_ips):
        version = ipaddress.ip_address(fixed_ip).version
        if version in topology.ip_versions:
            yield _flow(
                0,
                {**reply, **_TCP[version], f'ipv{version}_dst': fixed_ip},
                *limit,
                *deliver,
                priority=_FIXED_IP_PRIORITY,
            )


def shared_meta_flows(topology: topology.Topology) -> Flows:
    """Return br-meta's flows for all ports. What matches none is dropped."""
    # Frames that br-int floods to its patch port are tagged; see bridges.py.
    from_guests = {'in_port': topology.to_int, **_UNTAGGED}
    from_host = {'in_port': topology.tap}
    valid_reply = (
        _CT_TRACKED | _CT_REPLY,
        _CT_TRACKED | _CT_REPLY | _CT_INVALID,
    )
    shared = [
        _flow(_CLASSIFY, from_guests, actions.Resubmit(_EGRESS_NAT)),
        _flow(
            _CLASSIFY,
            {**from_host, **_ARP_REQUEST},
            actions.Resubmit(_ARP_RESPONDER),
        ),
        _flow(
            _CLASSIFY,
            {**from_host, **_ADVERTISEMENT},
            actions.Resubmit(LEARNT_TABLE),
        ),
        *(
            _flow(
                _CLASSIFY,
                {
                    **from_host,
                    **_TCP[version],
                    'tcp_src': topology.listen_port,
                },
                actions.PushVlan(),
                actions.SetField(
                    'vlan_vid', topology.vlan | ofp.OFPVID_PRESENT
                ),
                actions.Resubmit(_INGRESS_NAT),
            )
            for version in topology.ip_versions
        ),
        _flow(
            _INGRESS_OUTPUT,
            {'ct_state': valid_reply},
            actions.Move('ct_label', 'eth_dst', 48),
            actions.Output(topology.to_int),
        ),
    ]
    return dict(shared)


def hold_flows(topology: topology.Topology) -> Flows:
    """Return br-meta's flows that make guests wait with new connections.

    They drop each SYN, which the guest sends again after a second.
    """
    syn = {'in_port': topology.to_int, 'tcp_flags_nxm': (_SYN, _SYN)}
    return dict(
        _flow(_CLASSIFY, {**syn, **_TCP[version]}, priority=_HOLD_PRIORITY)
        for version in topology.ip_versions
    )


def meta_flows(
    topology: topology.Topology, address: addresses.Address
) -> Flows:
    """Return br-meta's flows for a Meta address."""
    found = [
        _flow(
            _ARP_RESPONDER,
            {**_ARP_REQUEST, 'arp_tpa': address.ipv4},
            *_arp_reply(address.ipv4, address.mac),
        )
    ]
    for version in topology.ip_versions:
        found.extend(_translation_flows(topology, address, version))
    if 6 in topology.ip_versions:
        found.append(_solicitation_flow(topology, address))
    return dict(found)


def _translation_flows(
    topology: topology.Topology, address: addresses.Address, version: int
) -> Iterator[_Flow]:
    meta_ip = address.ipv4 if version == 4 else address.ipv6
    proxy_ip = topology.gateway.ipv4 if version == 4 else METADATA_IPV6
    source, destination = f'ipv{version}_src', f'ipv{version}_dst'
    request = {**_TCP[version], 'eth_dst': address.mac}
    yield _flow(
        _EGRESS_NAT,
        request,
        actions.TranslateSource(
            address.zone, version, meta_ip, _EGRESS_OUTPUT
        ),
    )
    # Conntrack does not translate a packet that it finds invalid, which then
    # has whatever source the guest chose. So the source is checked here.
    yield _flow(
        _EGRESS_OUTPUT,
        {**request, source: meta_ip},
        actions.SetField('eth_src', address.mac),
        actions.SetField('eth_dst', topology.gateway.mac),
        actions.SetField(destination, proxy_ip),
        actions.SetField('tcp_dst', topology.listen_port),
        actions.Output(topology.tap),
    )
    yield _flow(
        _INGRESS_NAT,
        {
            **_TCP[version],
            'vlan_vid': topology.vlan | ofp.OFPVID_PRESENT,
            destination: meta_ip,
        },
        actions.PopVlan(),
        actions.SetField('eth_src', address.mac),
        actions.SetField(source, _METADATA[version]),
        actions.SetField('tcp_src', METADATA_PORT),
        actions.TranslateReply(address.zone, _INGRESS_OUTPUT),
    )


def _solicitation_flow(
    topology: topology.Topology, address: addresses.Address
) -> _Flow:
    """Pass a neighbour solicitation to the host's kernel, which answers it.

    Only the userspace datapath could build the advertisement in a flow.
    """
    return _flow(
        _EGRESS_NAT,
        {**_SOLICITATION, 'eth_dst': address.mac},
        actions.LearnReturnPath(
            address.ipv6, LEARNT_TABLE, _PRIORITY, _LEARNT_SECONDS
        ),
        actions.SetField('eth_src', address.mac),
        actions.SetField('eth_dst', topology.gateway.mac),
        actions.SetField('ipv6_src', address.ipv6),
        # Only the answer to a multicast solicitation has the MAC address.
        actions.SetField('ipv6_dst', _SOLICITED_NODE),
        actions.Output(topology.tap),
    )


def _arp_reply(ip: str, mac: str) -> Actions:
    return (
        actions.Move('eth_src', 'eth_dst', 48),
        actions.Move('arp_sha', 'arp_tha', 48),
        actions.Move('arp_spa', 'arp_tpa', 32),
        actions.SetField('arp_op', arp.ARP_REPLY),
        actions.SetField('eth_src', mac),
        actions.SetField('arp_sha', mac),
        actions.SetField('arp_spa', ip),
        actions.Output(ofp.OFPP_IN_PORT),
    )
