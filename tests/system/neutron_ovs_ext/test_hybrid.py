"""The iptables_hybrid firewall, which filters before the switch does."""

from cloud_sandbox.lab import machines
from tests.system.neutron_ovs_ext import base

MAC = 'fa:16:3e:00:00:99'


class HybridTest(base.HostTestCase):
    GUEST = machines.HybridGuest

    @classmethod
    def settings(cls, **sections):
        return super().settings(
            securitygroup={'firewall_driver': 'iptables_hybrid'}, **sections
        )

    def test_twins_with_the_default_group_get_their_own_answers(self):
        guests = []
        for server in (0, 1):
            self.network = self.new_network()
            guests.append(
                self.boot(server, ['10.1.0.5', 'fd00:1::5'], mac_address=MAC)
            )
        for guest in guests:
            self.await_active(guest.port)

        for address, source in ((base.V4, '10.1.0.5'), (base.V6, '::')):
            connections = [
                guest.connect(address, source=(source, 40000))
                for guest in guests
            ]
            for guest, connection in zip(guests, connections, strict=True):
                self.addCleanup(connection.close)
                self.assertIn(
                    guest.port.device_id, machines.ask(connection).body
                )

    def test_security_group_has_to_allow_the_request(self):
        group = self.neutron.create_security_group(name='lab')
        self.addCleanup(self.neutron.delete_security_group, group)
        for rule in group.security_group_rules:
            self.neutron.delete_security_group_rule(rule['id'])
        guest = self.plug(self.new_port(security_group_ids=[group.id]))
        self.await_active(guest.port)
        self.assert_silent(guest, base.V4)
        self.assert_silent(guest, base.V6)

        for address, ether_type in ((base.V4, 'IPv4'), (base.V6, 'IPv6')):
            self.neutron.create_security_group_rule(
                security_group_id=group.id,
                direction='egress',
                ether_type=ether_type,
                protocol='tcp',
                port_range_min=80,
                port_range_max=80,
                remote_ip_prefix=address,
            )
            self.await_answer(guest, address)
