"""A guest that routes or bridges for a client does not share its identity.

The forwarding is the kernel's own, in the guest's network namespace.
"""

from cloud_sandbox.lab import machines
from tests.system.neutron_ovs_ext import base

ROUTER_V4, CLIENT_V4 = '10.200.0.1', '10.200.0.2'
ROUTER_V6, CLIENT_V6 = 'fd00:200::1', 'fd00:200::2'
CLIENT_LINK_LOCAL = 'fe80::2'
CLIENT_MAC = 'fa:16:3e:00:02:02'
CLIENT_NETWORKS = ('10.200.0.0/16', 'fd00:200::/64')
PAIRS = [{'ip_address': cidr} for cidr in CLIENT_NETWORKS]
FIXED_IPS = ['10.1.0.5', 'fd00:1::5']


def routed_client(guest):
    """Return a client on a second link of the guest, which routes IPv4."""
    client = machines.Client(guest, CLIENT_V4)
    guest.run('sysctl', 'net.ipv4.ip_forward=1')
    guest.configure(f'address add {ROUTER_V4}/16 dev lan')
    client.configure(f'route add default via {ROUTER_V4}')
    return client


def bridged_client(guest):
    guest.bridge()
    client = machines.Client(guest, CLIENT_V4, CLIENT_V6, CLIENT_LINK_LOCAL)
    guest.configure('link set lan master br0')
    client.configure(
        f'link set eth0 address {CLIENT_MAC}', f'route add {base.V4} dev eth0'
    )
    return client


def routed_ipv6_client(guest):
    """Return a client whose IPv6 requests the guest routes.

    Linux routes to and from a link-local address only within one link, so the
    client is on the guest's bridge, with the guest as its next hop.
    """
    client = bridged_client(guest)
    guest.run('sysctl', 'net.ipv6.conf.all.forwarding=1')
    guest.configure(f'address add {ROUTER_V6}/64 dev br0')
    client.run('sysctl', 'net.ipv6.conf.eth0.accept_redirects=0')
    client.configure(f'route add {base.V6} via {ROUTER_V6} dev eth0')
    return client


class ForwardingTest(base.HostTestCase):
    def assert_served_only_at_a_fixed_ip(self, guest, client, address, source):
        """Show also that the guest does forward, and changes take effect."""
        options = {'source': (source, 0)}
        self.assert_silent(client, address, **options)

        self.set_fixed_ips(guest, *FIXED_IPS, source)
        self.await_answer(client, address, guest.port.device_id, **options)

        self.set_fixed_ips(guest, *FIXED_IPS)
        self.await_silence(client, address, **options)

    def set_fixed_ips(self, guest, *addresses):
        self.neutron.update_port(
            guest.port.id, fixed_ips=[{'ip_address': ip} for ip in addresses]
        )

    def boot_router(self, **attributes):
        self.network = self.new_network(
            ('10.1.0.0/16', 'fd00:1::/64', *CLIENT_NETWORKS)
        )
        return self.boot(ips=FIXED_IPS, **attributes)

    def check_ipv4_router(self, guest):
        client = routed_client(guest)

        self.assert_served_only_at_a_fixed_ip(
            guest, client, base.V4, CLIENT_V4
        )
        self.assert_served(guest, source=(ROUTER_V4, 0))

    def check_ipv6_router(self, guest):
        client = routed_ipv6_client(guest)

        self.assert_served_only_at_a_fixed_ip(
            guest, client, base.V6, CLIENT_V6
        )
        self.assert_served(guest, base.V6, source=(ROUTER_V6, 0))

    def test_client_routed_from_an_address_pair_gets_no_answer(self):
        self.check_ipv4_router(self.boot_router(allowed_address_pairs=PAIRS))

    def test_client_routed_without_port_security_gets_no_answer(self):
        guest = self.boot_router(is_port_security_enabled=False)
        self.check_ipv4_router(guest)

    def test_ipv6_client_routed_from_an_address_pair_gets_no_answer(self):
        self.check_ipv6_router(self.boot_router(allowed_address_pairs=PAIRS))

    def test_ipv6_client_routed_without_port_security_gets_no_answer(self):
        guest = self.boot_router(is_port_security_enabled=False)
        self.check_ipv6_router(guest)

    def test_client_routed_from_a_link_local_address_gets_no_answer(self):
        guest = self.boot()
        client = routed_ipv6_client(guest)

        self.assert_silent(client, base.V6, source=(CLIENT_LINK_LOCAL, 0))
        self.assert_served(guest, base.V6)

    def test_client_bridged_from_a_pairs_own_mac_gets_no_answer(self):
        guest = self.boot(
            allowed_address_pairs=[
                {**pair, 'mac_address': CLIENT_MAC} for pair in PAIRS
            ]
        )
        client = bridged_client(guest)

        for address, source in (
            (base.V4, CLIENT_V4),
            (base.V6, CLIENT_V6),
            (base.V6, CLIENT_LINK_LOCAL),
        ):
            with self.subTest(source):
                self.assert_silent(client, address, source=(source, 0))
                # The bridge works: the client has found the service's MAC.
                self.assertIn(
                    'lladdr', client.run('ip', 'neigh', 'show', address)
                )
                self.assert_served(guest, address)

    def test_hop_limit_decides_whether_a_client_behind_nat_is_served(self):
        guest = self.boot(ips=FIXED_IPS)
        client = routed_client(guest)
        guest.run(
            *('iptables', '--table', 'nat', '--append', 'POSTROUTING'),
            *('--out-interface', 'eth0', '--jump', 'MASQUERADE'),
        )
        self.assertEqual(guest.port.device_id, base.told(client))

        self.start_agent(outfitter={'metadata_hop_limit': 1})

        self.assert_silent(client)
        self.assert_served(guest)
        self.assert_served(guest, base.V6, source=(FIXED_IPS[1], 0))

    def test_client_bridged_without_port_security_gets_no_answer(self):
        guest = self.boot(is_port_security_enabled=False)
        client = bridged_client(guest)

        for address in (base.V4, base.V6):
            self.assert_silent(client, address)
            self.assert_served(guest, address)
