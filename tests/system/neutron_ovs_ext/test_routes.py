"""The ways in which a guest finds the metadata address."""

import re

from cloud_sandbox import process
from tests.system.neutron_ovs_ext import base


class RoutesTest(base.HostTestCase):
    def route_by(self, guest, next_hop):
        guest.run('ip', 'route', 'replace', base.V4, 'via', next_hop)

    def test_on_link_over_both_ip_versions_with_no_security_group(self):
        guest = self.boot(security_group_ids=[])
        self.assert_served(guest, base.V4)
        self.assert_served(guest, base.V6)

    def test_switch_does_not_look_at_the_peers_of_other_ipv6_traffic(self):
        guest = self.boot()
        # This keeps Neutron's own flows, in the later tables, out of it.
        only_ours = f'priority=200,in_port={guest.plug},tcp6'
        ofctl = ('ovs-ofctl', '-OOpenFlow13', '--strict')
        self.host.run(*ofctl, 'add-flow', 'br-int', f'{only_ours},actions=')
        self.addCleanup(
            self.host.run, *ofctl, 'del-flows', 'br-int', only_ours
        )

        trace = self.host.run(
            *('ovs-appctl', 'ofproto/trace', 'br-int'),
            f'in_port={guest.plug},tcp6,dl_src={guest.port.mac_address},'
            f'dl_dst=fa:16:3e:00:00:01,ipv6_dst=2001:db8::1,tcp_dst=80',
        )

        (cached,) = re.findall('Megaflow: .*', trace)
        self.assertNotRegex(cached, 'ipv6_dst|ipv6_src|tp_dst')

    def test_by_a_gateway_that_answers_for_itself(self):
        guest = self.boot()
        self.route_by(guest, base.GATEWAY)
        self.assert_silent(guest)
        self.assertNotIn(
            'lladdr', guest.run('ip', 'neigh', 'show', base.GATEWAY)
        )

        gateway = self.new_port(
            ips=[base.GATEWAY], device_id='', device_owner='lab:gateway'
        )
        self.plug(gateway)

        self.await_answer(guest)
        self.assertIn(
            gateway.mac_address, guest.run('ip', 'neigh', 'show', base.GATEWAY)
        )

    def test_neighbour_discovery_for_a_gateway_is_not_answered(self):
        guest = self.boot()
        self.assert_served(guest, base.V6)
        self.assert_silent(guest, 'fd00:1::')
        self.assertNotIn(
            'lladdr', guest.run('ip', 'neigh', 'show', 'fd00:1::')
        )

    def test_by_a_dhcp_port_that_no_agent_runs_for_as_long_as_it_exists(self):
        guest = self.boot(ips=['10.1.0.9'])
        self.route_by(guest, '10.1.0.2')

        dhcp = self.new_port(
            ips=['10.1.0.2'], device_id='gone', device_owner='network:dhcp'
        )
        self.await_answer(guest)

        self.neutron.delete_port(dhcp)
        process.wait_until(
            lambda: '=10.1.0.2,' not in str(self.flows_and_entries()),
            "the DHCP port's flow is gone",
        )
        guest.run('ip', 'neigh', 'flush', 'all')
        self.assert_silent(guest)

    def test_lease_on_an_isolated_subnet_has_the_manuals_route(self):
        self.network = self.new_network([])
        self.neutron.create_subnet(
            network_id=self.network.id,
            cidr='10.1.0.0/16',
            ip_version=4,
            gateway_ip=None,
            host_routes=[
                {'destination': f'{base.V4}/32', 'nexthop': '0.0.0.0'}
            ],
        )
        guest = self.boot(ips=['10.1.0.9'])
        self.await_active(guest.port)
        script = self.host.folder / 'print-lease'
        script.write_text('#!/bin/sh\nenv\n')
        script.chmod(0o755)

        lease = guest.run('busybox', 'udhcpc', '-nqf', '-t20', '-s', script)

        self.assertIn('ip=10.1.0.9\n', lease)
        self.assertIn(f'staticroutes={base.V4}/32 0.0.0.0\n', lease)

    def test_ipv6_only_guests_with_one_made_up_link_local_address(self):
        self.network = self.new_network(['fd00:2::/64'])
        guests = [self.boot(0), self.boot(1)]
        for guest in guests:
            guest.run('ip', 'address', 'flush', 'eth0')
            guest.run('ip', 'address', 'add', 'fe80::1234/64', 'dev', 'eth0')
            guest.run('ip', 'neigh', 'flush', 'all')

        for guest in guests:
            self.assert_served(guest, base.V6, source=('::', 40000))
