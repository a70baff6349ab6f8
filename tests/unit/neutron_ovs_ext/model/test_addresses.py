import unittest

import hypothesis
from hypothesis import strategies

from neutron_ovs_ext import errors
from neutron_ovs_ext.model import addresses

MAC = 'fa:16:ee:00:00:00'


class RangeTest(unittest.TestCase):
    def test_gateway_is_the_specifications(self):
        gateway = addresses.Range('100.100.0.0/16', MAC).gateway
        self.assertEqual(
            ('100.100.0.1', 'fe80:ffff:a9fe:a9fe::1', 'fa:16:ee:00:00:01'),
            (gateway.ipv4, gateway.ipv6, gateway.mac),
        )

    def test_only_a_ports_address_is_found(self):
        small = addresses.Range('100.100.0.0/29', MAC)
        self.assertEqual(2, small.find('100.100.0.2').slot)
        for last in ('0', '1', '7', '8', '2/32', '', 'x'):
            self.assertIsNone(small.find(f'100.100.0.{last}'), last)

    def test_zones_stay_clear_of_the_firewalls(self):
        huge = addresses.Range('10.0.0.0/8', MAC)
        self.assertEqual(16382, len(huge.slots))
        self.assertGreater(huge.address(huge.slots[-1]).zone, 32768)

    def test_zones_stay_below_those_of_the_iptables_firewall(self):
        huge = addresses.Range('10.0.0.0/8', MAC, iptables_firewall=True)
        zones = {huge.address(slot).zone for slot in huge.slots}
        self.assertEqual(set(range(1, 4096)), zones)

    def test_port_keeps_a_high_address_when_the_firewall_changes(self):
        huge = addresses.Range('10.0.0.0/8', MAC, iptables_firewall=True)
        allocator = addresses.Allocator(huge)

        self.assertTrue(allocator.claim(huge.find('10.0.32.0')))
        self.assertEqual(2, allocator.take().slot)

    def test_unusable_setting_is_refused_by_name(self):
        for cidr, mac, message in (
            ('100.100.0.0/31', MAC, 'provider_cidr .* too small'),
            ('100.100.0.1/16', MAC, 'provider_cidr is not an IPv4 network'),
            ('fd00::/64', MAC, 'provider_cidr is not an IPv4 network'),
            ('169.254.0.0/16', MAC, 'provider_cidr .* overlaps'),
            ('127.1.0.0/16', MAC, 'provider_cidr .* overlaps'),
            ('100.100.0.0/16', 'fb:16:ee:00:00:00', 'provider_base_mac'),
            ('100.100.0.0/16', 'fa:16:ee', 'provider_base_mac'),
        ):
            with self.assertRaisesRegex(errors.MetadataError, message):
                addresses.Range(cidr, mac)


class AllocatorTest(unittest.TestCase):
    def setUp(self):
        self.range = addresses.Range('100.100.0.0/29', MAC)

    def test_freed_address_is_the_last_to_be_used_again(self):
        allocator = addresses.Allocator(self.range)
        allocator.release(allocator.take())
        self.assertEqual(
            [3, 4, 5, 6, 2], [allocator.take().slot for _ in range(5)]
        )

    @hypothesis.given(
        strategies.lists(
            strategies.tuples(
                strategies.sampled_from(['take', 'claim', 'release']),
                strategies.integers(2, 6),
            )
        )
    )
    def test_no_address_is_ever_held_twice(self, moves):
        allocator, held = addresses.Allocator(self.range), set()
        for move, slot in moves:
            address = self.range.address(slot)
            if move == 'release':
                allocator.release(address)
                held.discard(slot)
            elif move == 'claim':
                self.assertEqual(slot not in held, allocator.claim(address))
                held.add(slot)
            elif len(held) == 5:
                self.assertRaises(addresses.RangeFull, allocator.take)
            else:
                taken = allocator.take().slot
                self.assertIn(taken, set(range(2, 7)) - held)
                held.add(taken)
