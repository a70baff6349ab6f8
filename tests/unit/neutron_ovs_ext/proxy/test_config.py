import unittest

from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.proxy import config

ADDRESS = addresses.Range('100.100.0.0/16', 'fa:16:ee:00:00:00').address(2)


class MapTest(unittest.TestCase):
    def test_both_meta_ips_lead_to_the_instance(self):
        identity = guests.Identity('instance', 'project', '192.0.2.5')
        self.assertEqual(
            {ADDRESS.ipv4: 'instance', ADDRESS.ipv6: 'instance'},
            config.instances(config.map_entries(ADDRESS, identity, 'secret')),
        )

    def test_port_without_a_fixed_ip_is_forwarded_for_its_meta_ip(self):
        identity = guests.Identity('instance', 'project', '')
        entries = config.map_entries(ADDRESS, identity, 'secret')
        self.assertEqual('100.100.0.2', entries[ADDRESS.ipv4].split('/')[-1])
