"""Which instance a request is answered for."""

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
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

    def test_debug_log_gives_the_cause_and_request_id_but_no_signature(self):
        self.start_agent(DEFAULT={'debug': True})
        guest = self.boot()
        signature = self.relay.requests[-1].headers['X-Instance-ID-Signature']

        response = self.neutron.put(
            f'/ports/{guest.port.id}', json={'port': {'admin_state_up': False}}
        )

        process.wait_until(
            lambda: self.log_line(
                response.headers['X-OpenStack-Request-ID'],
                f'{guest.port.id} gets no metadata: it is administratively',
            ),
            'the cause is logged',
            60,
        )
        self.assertIn('DEBUG', self.log_line('Applying', guest.port.id))
        self.assertNotIn(signature, self.host.log())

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

    def test_nothing_is_left_and_the_proxy_is_not_restarted(self):
        bystander = self.boot()
        before, proxy = self.flows_and_entries(), self.proxy_pid()

        with self.undisturbed(bystander):
            unplugged, deleted = self.boot(1), self.boot(2)
            self.assert_served(unplugged, base.V6)
            machines.unplug([unplugged])
            self.neutron.delete_port(deleted.port)
            process.wait_until(
                lambda: self.flows_and_entries() == before,
                'the flows and entries are gone',
                60,
            )

        self.assertEqual(proxy, self.proxy_pid())

    def test_reused_port_number_inherits_nothing(self):
        before = self.flows_and_entries()
        first = self.plug(self.new_port(0), 'ofport_request=900')
        self.await_answer(first)
        self.host.kill(hosts.AGENT)
        machines.unplug([first])

        port = self.new_port(1, ['10.1.0.5'])
        second = self.plug(port, 'ofport_request=900')
        stolen = add_address(second, first.addresses[0])
        self.assert_silent(second, **stolen)
        self.assert_silent(second, base.V6)

        self.start_agent()
        self.await_answer(second, source=('10.1.0.5', 0))
        self.assertNotIn(first.port.mac_address, str(self.flows_and_entries()))
        machines.unplug([second])
        process.wait_until(
            lambda: self.flows_and_entries() == before,
            'the flows and entries are gone',
            60,
        )

    def test_live_migrated_port_is_served_by_its_new_host_alone(self):
        other = self.enterContext(hosts.Host(base.cloud()))
        relay = self.enterContext(base.relay.Relay(other.peer))
        other.start_agent(
            {'METADATA': {'nova_metadata_port': relay.server_port}}
        )
        source = self.boot()
        # These are Nova's steps, which only a service user may take.
        nova = (
            base.cloud()
            .connect_as(username='service', project_name='service')
            .network
        )
        bindings = f'/ports/{source.port.id}/bindings'

        with self.undisturbed(source):
            nova.post(
                bindings, json={'binding': {'host': other.name}}
            ).raise_for_status()
            nova.update_port(
                source.port.id, binding_profile={'migrating_to': other.name}
            )
            target = self.plug(source.port, host=other)
            # Nova moves the guest only once the new host has wired its port.
            self.await_answer(target)
        nova.put(f'{bindings}/{other.name}/activate').raise_for_status()
        nova.delete(f'{bindings}/{self.host.name}').raise_for_status()

        self.await_answer(target)
        self.await_silence(source)
