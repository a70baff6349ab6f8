"""Ports that move, leave or inherit from another."""

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import machines
from tests.system.neutron_ovs_ext import base
from tests.system.neutron_ovs_ext import test_identity


class PortsTest(base.HostTestCase):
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
        stolen = test_identity.add_address(second, first.addresses[0])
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
