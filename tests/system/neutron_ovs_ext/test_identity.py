"""Which instance a request is answered for."""

from cloud_sandbox import process
from cloud_sandbox.lab import machines
from tests.system.neutron_ovs_ext import base

OTHER_MAC = 'fa:16:3e:00:00:99'


def add_address(guest, address):
    """Give a guest an address, and return the option to send from it."""
    cidr = machines.with_prefix(address)
    guest.configure(f'address add {cidr} dev {guest.device}')
    return {'source': (address, 0)}


def send_from_other_mac(guest):
    """Route requests through a virtual MAC, of the kind that VRRP makes."""
    guest.run('sysctl', 'net.ipv4.conf.all.rp_filter=0')
    guest.run('sysctl', 'net.ipv4.conf.eth0.rp_filter=0')
    guest.configure(
        f'link add vrrp link eth0 address {OTHER_MAC} up type macvlan',
        f'route replace {base.V4} dev vrrp',
    )
    # Requests follow the routes, and replies may arrive on any interface.
    guest.device = ''


class AddressesTest(base.HostTestCase):
    def allow(self, guest, *pairs):
        self.neutron.update_port(guest.port, allowed_address_pairs=list(pairs))

    def test_every_fixed_ip_works_until_it_is_taken_away(self):
        guest = self.boot(ips=['10.1.0.5', '10.1.0.6', 'fd00:1::5'])
        self.assert_served(guest, source=('10.1.0.5', 0))
        self.assert_served(guest, source=('10.1.0.6', 0))
        self.assert_served(guest, base.V6, source=('fd00:1::5', 0))

        self.neutron.update_port(
            guest.port, fixed_ips=[{'ip_address': '10.1.0.7'}]
        )

        self.await_answer(guest, **add_address(guest, '10.1.0.7'))
        self.assert_silent(guest, source=('10.1.0.5', 0))
        self.assert_silent(guest, base.V6, source=('fd00:1::5', 0))

    def test_pair_with_a_cidr_takes_one_flow_and_goes_when_removed(self):
        guest = self.boot()
        inside = add_address(guest, '172.20.3.4')
        outside = add_address(guest, '172.32.0.1')
        self.assert_silent(guest, **inside)
        before = self.flows_and_entries()

        self.allow(guest, {'ip_address': '172.16.0.0/12'})

        self.await_answer(guest, **inside)
        self.assert_silent(guest, **outside)
        self.assertEqual(1, len(self.flows_and_entries() - before))
        self.allow(guest)
        self.await_silence(guest, **inside)
        self.assertEqual(before, self.flows_and_entries())

    def test_mac_works_only_as_a_pair_and_only_with_its_own_ip(self):
        guest = self.boot(ips=['10.1.0.5'])
        paired = add_address(guest, '10.1.9.9')
        send_from_other_mac(guest)
        self.assert_silent(guest, **paired)

        self.allow(guest, {'ip_address': '10.1.9.9', 'mac_address': OTHER_MAC})

        self.await_answer(guest, **paired)
        self.assert_silent(guest, source=('10.1.0.5', 0))
        guest.device = 'eth0'
        self.assert_served(guest, base.V6)

    def test_fixed_ip_is_served_at_a_mac_that_replaces_the_ports(self):
        pair = {'ip_address': '10.1.0.5', 'mac_address': OTHER_MAC}
        guest = self.boot(ips=['10.1.0.5'], allowed_address_pairs=[pair])
        guest.run('ip', 'link', 'set', 'eth0', 'address', OTHER_MAC)
        self.assert_served(guest)

    def test_vip_on_two_ports_is_answered_for_the_port_that_asks(self):
        vip = {'ip_address': '10.1.9.9', 'mac_address': OTHER_MAC}
        guests = [
            self.boot(server, allowed_address_pairs=[vip]) for server in (0, 1)
        ]
        for guest in guests:
            add_address(guest, '10.1.9.9')
            send_from_other_mac(guest)

        for guest in guests:
            self.assert_served(guest, source=('10.1.9.9', 40000))

    def test_same_addresses_on_two_networks_get_their_own_answers(self):
        guests = []
        for server in (0, 1):
            self.network = self.new_network()
            guests.append(
                self.boot(server, ['10.1.0.5'], mac_address=OTHER_MAC)
            )

        connections = [
            guest.connect(source=('10.1.0.5', 40000)) for guest in guests
        ]

        for guest, connection in zip(guests, connections, strict=True):
            self.addCleanup(connection.close)
            self.assertIn(guest.port.device_id, machines.ask(connection).body)

    def test_guest_cannot_pass_for_another_even_without_port_security(self):
        victim = self.boot(0)
        guest = self.boot(1, is_port_security_enabled=False)
        guest.run(
            *('ip', 'neigh', 'replace', base.V4, 'dev', 'eth0'),
            *('lladdr', self.stored(victim, 'mac')),
        )

        for address in (self.stored(victim), victim.addresses[0]):
            self.assert_served(guest, **add_address(guest, address))
        guest.run(
            'ip', 'link', 'set', 'eth0', 'address', victim.port.mac_address
        )
        self.assert_silent(guest)


class LifeOfAPortTest(base.HostTestCase):
    def test_port_is_served_only_while_up_bound_and_an_instances(self):
        before = self.flows_and_entries()
        guest = self.boot()
        for name, off in {
            'is_admin_state_up': False,
            'device_owner': 'lab:appliance',
            'device_id': '',
            'binding_host_id': '',
        }.items():
            with self.subTest(name):
                self.neutron.update_port(guest.port.id, **{name: off})
                process.wait_until(
                    lambda: not self.stored(guest), 'the record is erased', 60
                )
                self.assert_silent(guest)
                self.assertEqual(before, self.flows_and_entries())
                self.neutron.update_port(
                    guest.port.id, **{name: getattr(guest.port, name)}
                )
                self.await_answer(guest)
                self.await_record(guest)

    def test_port_given_to_another_instance_gets_the_new_identity(self):
        guest = self.boot(0)
        old = guest.connect()
        self.addCleanup(old.close)

        self.neutron.update_port(guest.port.id, device_id=self.servers[1])

        self.await_answer(guest, server=self.servers[1])
        old.sock.settimeout(base.SILENCE_TIMEOUT)
        self.assertIsNone(machines.ask(old))

    def test_device_id_that_is_a_proxy_command_affects_no_one_else(self):
        bystander = self.boot()
        guest = self.plug(self.new_port(device_id='x;clear map guests.map'))

        process.wait_until(
            lambda: f'{guest.port.id} gets no metadata' in self.host.log(),
            'the port is refused',
        )

        self.assert_silent(guest)
        self.assert_served(bystander)
