"""The OpenFlow rules of the datapath.

br-int decides who is asking, by ingress port and source addresses, and tells
br-meta by making the port's Meta MAC the frame's destination. br-meta then
translates the guest's IP address to the Meta IP, in a conntrack zone of the
port's own. A reply takes the same way back, with the Meta MAC as its source.
"""

from collections.abc import Iterator, Sequence
import dataclasses
import ipaddress
from typing import Any

from os_ken.lib.packet import arp
from os_ken.lib.packet import ether_types
from os_ken.lib.packet import icmpv6
from os_ken.lib.packet import in_proto
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from neutron_ovs_ext import addresses
from neutron_ovs_ext import records

METADATA_IPV4 = '169.254.169.254'
METADATA_IPV6 = 'fe80::a9fe:a9fe'
METADATA_PORT = 80
_SOLICITED_NODE = 'ff02::1:fffe:a9fe'

# Above the agent's own flows in br-int's first table, so before the firewall.
PRIORITY = 210
_FALLBACK = PRIORITY - 1

# The tables of br-meta.
_CLASSIFY = 0
_EGRESS_NAT = 80
_EGRESS_OUTPUT = 87
_ARP_RESPONDER = 90
_INGRESS_NAT = 91
_INGRESS_OUTPUT = 92
_ADVERTISEMENTS = 93

# The datapath caches a solicitation's actions for 10 s. What it taught has to
# last longer, or a repeat would find nothing and teach nothing.
_LEARNT_SECONDS = 60
_CT_COMMIT = 1
_NAT_SOURCE = 1
_CT_REPLY, _CT_INVALID, _CT_TRACKED = 0x08, 0x10, 0x20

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
_TCP = {
    4: {'eth_type': ether_types.ETH_TYPE_IP, 'ip_proto': in_proto.IPPROTO_TCP},
    6: {
        'eth_type': ether_types.ETH_TYPE_IPV6,
        'ip_proto': in_proto.IPPROTO_TCP,
    },
}
_METADATA = {4: METADATA_IPV4, 6: METADATA_IPV6}


@dataclasses.dataclass(frozen=True)
class Topology:
    """What the flows of every port have in common."""

    gateway: addresses.Address
    listen_port: int
    vlan: int
    ip_versions: Sequence[int]
    # OpenFlow port numbers: the first is on br-int, the others on br-meta.
    to_meta: int
    to_int: int
    tap: int


@dataclasses.dataclass(frozen=True)
class Flow:
    """One rule. Like the switch, we tell two apart by their match alone."""

    table: int
    priority: int
    match: tuple[tuple[str, Any], ...]
    actions: Sequence[Any] = dataclasses.field(compare=False)


def _flow(
    table: int, match: dict[str, Any], *actions: Any, priority: int = PRIORITY
) -> Flow:
    return Flow(table, priority, tuple(sorted(match.items())), actions)


def integration_defaults(net: Topology) -> list[Flow]:
    # Nothing from br-meta is switched by its address.
    return [_flow(0, {'in_port': net.to_meta}, priority=_FALLBACK)]


def integration_flows(net: Topology, record: records.Record) -> list[Flow]:
    return list(_integration_flows(net, record))


def _integration_flows(
    net: Topology, record: records.Record
) -> Iterator[Flow]:
    guest, ofport = record.guest, record.plug.ofport
    identify = (_set(eth_dst=record.address.mac), _output(net.to_meta))
    for mac in sorted({source.mac for source in guest.sources}):
        sender = {'in_port': ofport, 'eth_src': mac, **_UNTAGGED}
        for ip, answer in (
            (METADATA_IPV4, net.gateway.mac),
            *guest.neighbours,
        ):
            yield _flow(
                0,
                {**sender, **_ARP_REQUEST, 'arp_tpa': ip},
                *_arp_reply(ip, answer),
            )
        if 6 in net.ip_versions:
            yield _flow(0, {**sender, **_SOLICITATION}, *identify)
        yield _flow(
            0,
            {
                'in_port': net.to_meta,
                'eth_src': record.address.mac,
                'eth_dst': mac,
            },
            _set(eth_src=net.gateway.mac),
            _output(ofport),
        )
    for source in sorted(guest.sources):
        network = ipaddress.ip_network(source.cidr)
        if network.version not in net.ip_versions:
            continue
        match = {
            'in_port': ofport,
            'eth_src': source.mac,
            **_UNTAGGED,
            **_TCP[network.version],
            f'ipv{network.version}_dst': _METADATA[network.version],
            'tcp_dst': METADATA_PORT,
        }
        if network.prefixlen:
            match[f'ipv{network.version}_src'] = (
                str(network.network_address),
                str(network.netmask),
            )
        yield _flow(0, match, *identify)


def meta_defaults(net: Topology) -> list[Flow]:
    """Return br-meta's shared rules. Whatever no rule matches is dropped."""
    from_host = {'in_port': net.tap}
    return [
        # What br-int floods to its patch port is tagged; see bridges.py.
        _flow(
            _CLASSIFY, {'in_port': net.to_int, **_UNTAGGED}, _goto(_EGRESS_NAT)
        ),
        _flow(_CLASSIFY, {**from_host, **_ARP_REQUEST}, _goto(_ARP_RESPONDER)),
        _flow(
            _CLASSIFY,
            {**from_host, **_ICMPV6, 'icmpv6_type': icmpv6.ND_NEIGHBOR_ADVERT},
            _goto(_ADVERTISEMENTS),
        ),
        *(
            _flow(
                _CLASSIFY,
                {**from_host, **_TCP[version], 'tcp_src': net.listen_port},
                parser.OFPActionPushVlan(),
                _set(vlan_vid=net.vlan | ofp.OFPVID_PRESENT),
                _goto(_INGRESS_NAT),
            )
            for version in net.ip_versions
        ),
        _flow(
            _INGRESS_OUTPUT,
            {
                'ct_state': (
                    _CT_TRACKED | _CT_REPLY,
                    _CT_TRACKED | _CT_REPLY | _CT_INVALID,
                )
            },
            _move('ct_label', 'eth_dst', 48),
            _output(net.to_int),
        ),
    ]


def meta_flows(
    net: Topology, address: addresses.Address, cookie: int
) -> list[Flow]:
    """Return br-meta's rules for an address. Learnt ones get ``cookie``."""
    flows = [
        _flow(
            _ARP_RESPONDER,
            {**_ARP_REQUEST, 'arp_tpa': address.ipv4},
            *_arp_reply(address.ipv4, address.mac),
        )
    ]
    for version in net.ip_versions:
        flows.extend(_translation(net, address, version))
    if 6 in net.ip_versions:
        flows.append(_solicitation(net, address, cookie))
    return flows


def _translation(
    net: Topology, address: addresses.Address, version: int
) -> Iterator[Flow]:
    meta_ip = address.ipv4 if version == 4 else address.ipv6
    proxy_ip = net.gateway.ipv4 if version == 4 else METADATA_IPV6
    source, destination = f'ipv{version}_src', f'ipv{version}_dst'
    request = {**_TCP[version], 'eth_dst': address.mac}
    # With both ends the action needs no padding, which os-ken would omit.
    one_address = {f'range_ipv{version}_{x}': meta_ip for x in ('min', 'max')}
    yield _flow(
        _EGRESS_NAT,
        request,
        _conntrack(
            address,
            _EGRESS_OUTPUT,
            parser.NXActionNAT(_NAT_SOURCE, **one_address),
            # A port may have several MAC addresses; the reply needs this one.
            _move('eth_src', 'ct_label', 48),
            flags=_CT_COMMIT,
        ),
    )
    # Conntrack passes a packet that it finds invalid on untranslated, with
    # whatever source the guest chose. So the source is checked here.
    yield _flow(
        _EGRESS_OUTPUT,
        {**request, source: meta_ip},
        _set(eth_src=address.mac),
        _set(eth_dst=net.gateway.mac),
        _set(**{destination: proxy_ip}),
        _set(tcp_dst=net.listen_port),
        _output(net.tap),
    )
    yield _flow(
        _INGRESS_NAT,
        {
            **_TCP[version],
            'vlan_vid': net.vlan | ofp.OFPVID_PRESENT,
            destination: meta_ip,
        },
        parser.OFPActionPopVlan(),
        _set(eth_src=address.mac),
        _set(**{source: _METADATA[version]}),
        _set(tcp_src=METADATA_PORT),
        _conntrack(address, _INGRESS_OUTPUT, parser.NXActionNAT(0)),
    )


def _solicitation(
    net: Topology, address: addresses.Address, cookie: int
) -> Flow:
    """Have the host's kernel answer, and learn the way back for its answer.

    Only the userspace datapath could make up the advertisement itself.
    """
    match, load = parser.NXFlowSpecMatch, parser.NXFlowSpecLoad
    way_back = [
        match(ether_types.ETH_TYPE_IPV6, ('eth_type', 0), 16),
        match(int(ipaddress.IPv6Address(address.ipv6)), ('ipv6_dst', 0), 128),
        load(('ipv6_src', 0), ('ipv6_dst', 0), 128),
        load(('eth_dst', 0), ('eth_src', 0), 48),
        load(('eth_src', 0), ('eth_dst', 0), 48),
        parser.NXFlowSpecOutput(('in_port_nxm', 0), 16),
    ]
    return _flow(
        _EGRESS_NAT,
        {**_SOLICITATION, 'eth_dst': address.mac},
        parser.NXActionLearn(
            _ADVERTISEMENTS,
            way_back,
            hard_timeout=_LEARNT_SECONDS,
            priority=PRIORITY,
            cookie=cookie,
        ),
        _set(eth_src=address.mac),
        _set(eth_dst=net.gateway.mac),
        _set(ipv6_src=address.ipv6),
        # Only the answer to a multicast solicitation has the MAC address.
        _set(ipv6_dst=_SOLICITED_NODE),
        _output(net.tap),
    )


def _arp_reply(ip: str, mac: str) -> list[Any]:
    return [
        _move('eth_src', 'eth_dst', 48),
        _move('arp_sha', 'arp_tha', 48),
        _move('arp_spa', 'arp_tpa', 32),
        _set(arp_op=arp.ARP_REPLY),
        _set(eth_src=mac),
        _set(arp_sha=mac),
        _set(arp_spa=ip),
        _output(ofp.OFPP_IN_PORT),
    ]


def _conntrack(
    address: addresses.Address, then: int, *actions: Any, flags: int = 0
) -> Any:
    return parser.NXActionCT(
        flags=flags,
        zone_src='',
        zone_ofs_nbits=address.zone,
        recirc_table=then,
        alg=0,
        actions=list(actions),
    )


def _set(**field: Any) -> Any:
    return parser.OFPActionSetField(**field)


def _move(source: str, destination: str, bits: int) -> Any:
    return parser.NXActionRegMove(source, destination, bits)


def _output(ofport: int) -> Any:
    return parser.OFPActionOutput(ofport, 0)


def _goto(table: int) -> Any:
    return parser.NXActionResubmitTable(table_id=table)
