"""Which packets the flows accept, and what they do with them."""

import dataclasses
import ipaddress
import unittest

from neutron_ovs_ext.model import guests
from neutron_ovs_ext.switch import actions
from neutron_ovs_ext.switch import flows
from tests.unit.neutron_ovs_ext import samples

TOPOLOGY = samples.TOPOLOGY
MAC, PAIR_MAC = samples.mac(5), samples.mac(9)
ADDRESS = samples.RANGE.address(5)
IDENTIFIED = (
    actions.SetField('eth_dst', ADDRESS.mac),
    actions.Output(TOPOLOGY.to_meta),
)
DELIVERED = (
    actions.SetField('eth_src', TOPOLOGY.gateway.mac),
    actions.Output(5),
)


def field_matches(wanted, value):
    if not isinstance(wanted, tuple) or value is None:
        return wanted == value
    bits, mask, value = (
        int(ipaddress.ip_address(part)) for part in (*wanted, value)
    )
    return value & mask == bits


def lookup(bridge, packet, table=0):
    """Return the actions of the flow that a packet hits, if there is one."""
    hits = [
        match
        for match in bridge
        if match.table == table
        and all(
            field_matches(wanted, packet.get(name))
            for name, wanted in match.fields
        )
    ]
    return bridge.get(max(hits, key=lambda hit: hit.priority, default=None))


def tcp(source, destination, **fields):
    version = ipaddress.ip_address(source).version
    return {
        'eth_type': 0x0800 if version == 4 else 0x86DD,
        'ip_proto': 6,
        'vlan_vid': 0,
        f'ipv{version}_src': source,
        f'ipv{version}_dst': destination,
        **fields,
    }


def request(source, **changes):
    destination = flows.METADATA_IPV6 if ':' in source else flows.METADATA_IPV4
    frame = {'in_port': 5, 'eth_src': MAC, 'eth_dst': TOPOLOGY.gateway.mac}
    return tcp(source, destination, tcp_dst=80, **frame) | changes


def reply(destination, meta_mac=ADDRESS.mac):
    source = flows.METADATA_IPV6 if ':' in destination else flows.METADATA_IPV4
    return tcp(source, destination, in_port=TOPOLOGY.to_meta, eth_src=meta_mac)


def integration_bridge(topology=TOPOLOGY, **port):
    return {
        **flows.shared_integration_flows(topology),
        **flows.integration_flows(topology, samples.record(5, **port)),
    }


class IntegrationBridgeTest(unittest.TestCase):
    def setUp(self):
        self.bridge = integration_bridge(
            ips=['10.1.0.5', 'fd00:1::5'],
            pairs=[(PAIR_MAC, '10.9.0.0/16')],
            neighbours=[guests.Neighbour('10.1.0.2', samples.mac(2))],
        )

    def test_request_from_an_address_of_the_port_is_identified(self):
        for packet in (
            request('10.1.0.5'),
            request('fd00:1::5'),
            request('fe80::1234'),
            request('10.9.3.4', eth_src=PAIR_MAC),
        ):
            self.assertEqual(IDENTIFIED, lookup(self.bridge, packet), packet)

    def test_any_other_packet_is_left_to_neutron(self):
        for packet in (
            request('10.1.0.6'),
            request('fd00:1::6'),
            request('10.9.3.4'),
            request('10.1.0.5', eth_src=PAIR_MAC),
            request('10.1.0.5', in_port=6),
            request('10.1.0.5', vlan_vid=0x1007),
            request('10.1.0.5', tcp_dst=22),
            request('10.1.0.5', ipv4_dst=TOPOLOGY.gateway.ipv4),
        ):
            self.assertIsNone(lookup(self.bridge, packet), packet)

    def test_port_without_security_may_use_any_ip_but_no_other_mac(self):
        bridge = integration_bridge(port_security=False)

        for source in ('192.0.2.1', '2001:db8::1'):
            self.assertEqual(IDENTIFIED, lookup(bridge, request(source)))
            self.assertIsNone(
                lookup(bridge, request(source, eth_src=PAIR_MAC))
            )

    def test_reply_can_be_forwarded_only_to_a_fixed_ip(self):
        confined = (actions.SetHopLimit(1), actions.SetField('eth_dst', MAC))
        for destination, expected in (
            ('10.1.0.5', DELIVERED),
            ('fd00:1::5', DELIVERED),
            ('10.9.3.4', confined + DELIVERED),
            ('fe80::1234', confined + DELIVERED),
        ):
            self.assertEqual(expected, lookup(self.bridge, reply(destination)))

    def test_hop_limit_is_for_fixed_ips_and_raises_no_other(self):
        topology = dataclasses.replace(TOPOLOGY, hop_limit=2)
        bridge = integration_bridge(topology, ips=['10.1.0.5', 'fd00:1::5'])
        for destination, hops in (
            ('10.1.0.5', 2),
            ('fd00:1::5', 2),
            ('fe80::1234', 1),
        ):
            first, *_ = lookup(bridge, reply(destination))
            self.assertEqual(actions.SetHopLimit(hops), first)

    def test_reply_for_another_meta_address_is_dropped(self):
        packet = reply('10.1.0.5', samples.RANGE.address(6).mac)

        self.assertEqual((), lookup(self.bridge, packet))

    def test_arp_is_answered_for_the_service_and_dhcp_but_no_gateway(self):
        arp = request('10.1.0.5', eth_type=0x0806, arp_op=1)
        for ip, mac in (
            (flows.METADATA_IPV4, TOPOLOGY.gateway.mac),
            ('10.1.0.2', samples.mac(2)),
        ):
            self.assertIn(
                actions.SetField('arp_sha', mac),
                lookup(self.bridge, arp | {'arp_tpa': ip}),
            )
        self.assertIsNone(lookup(self.bridge, arp | {'arp_tpa': '10.1.0.1'}))

    def test_host_without_ipv6_has_no_ipv6_flow(self):
        topology = dataclasses.replace(TOPOLOGY, ip_versions=(4,))
        matches = [
            *integration_bridge(topology, ips=['10.1.0.5', 'fd00:1::5']),
            *flows.meta_flows(topology, ADDRESS),
        ]

        self.assertEqual(
            {None, 0x0800, 0x0806},
            {dict(match.fields).get('eth_type') for match in matches},
        )


class MetaBridgeTest(unittest.TestCase):
    def setUp(self):
        self.bridge = {
            **flows.shared_meta_flows(TOPOLOGY),
            **flows.meta_flows(TOPOLOGY, ADDRESS),
            **flows.meta_flows(TOPOLOGY, samples.RANGE.address(6)),
        }
        self.from_guest = {'in_port': TOPOLOGY.to_int, 'eth_dst': ADDRESS.mac}

    def test_request_is_translated_in_the_ports_zone_and_sent_to_the_tap(self):
        for source, meta_ip in (
            ('10.1.0.5', ADDRESS.ipv4),
            ('fe80::1234', ADDRESS.ipv6),
        ):
            packet = request(source, **self.from_guest)

            (resubmit,) = lookup(self.bridge, packet)
            (nat,) = lookup(self.bridge, packet, resubmit.table)

            self.assertEqual((ADDRESS.zone, meta_ip), (nat.zone, nat.ip))
            translated = request(meta_ip, **self.from_guest)
            self.assertEqual(
                actions.Output(TOPOLOGY.tap),
                lookup(self.bridge, translated, nat.table)[-1],
            )

    def test_untranslated_packet_cannot_use_another_ports_meta_ip(self):
        packet = request('240.0.0.6', **self.from_guest)

        (resubmit,) = lookup(self.bridge, packet)
        (nat,) = lookup(self.bridge, packet, resubmit.table)

        self.assertIsNone(lookup(self.bridge, packet, nat.table))

    def test_frame_that_the_integration_bridge_floods_is_dropped(self):
        packet = request('10.1.0.5', vlan_vid=0x1FFF, **self.from_guest)

        self.assertIsNone(lookup(self.bridge, packet))

    def test_only_a_tracked_reply_of_the_proxy_returns_to_a_guest(self):
        packet = tcp('240.0.0.1', ADDRESS.ipv4, in_port=TOPOLOGY.tap)
        self.assertIsNone(lookup(self.bridge, packet | {'tcp_src': 22}))

        _, tag, resubmit = lookup(self.bridge, packet | {'tcp_src': 80})
        tagged = packet | {'vlan_vid': tag.value}
        *rewrites, nat = lookup(self.bridge, tagged, resubmit.table)

        self.assertIn(actions.SetField('eth_src', ADDRESS.mac), rewrites)
        self.assertEqual(ADDRESS.zone, nat.zone)
        for state, is_delivered in (
            (0x28, True),
            (0x20, False),
            (0x38, False),
        ):
            hit = lookup(self.bridge, {'ct_state': state}, nat.table)
            self.assertEqual(is_delivered, bool(hit), state)
