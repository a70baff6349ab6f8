"""Restarts of the agent and of the switch."""

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import machines
from tests.system.neutron_ovs_ext import base


class RestartTest(base.HostTestCase):
    def test_agent_that_stops_and_starts_drops_no_request(self):
        guest = self.boot()
        address = self.stored(guest)

        with self.undisturbed(guest):
            self.host.stop_agent()
            self.start_agent()
            # The agent removes its old flows only at the next change.
            self.boot(1)
            process.wait_until(
                lambda: self.log_line('cleanup stale flows'),
                'the agent has removed its stale flows',
                60,
            )
            self.assert_served(guest)

        self.assertEqual(address, self.stored(guest))

    def test_ports_that_left_while_the_agent_was_stopped_are_removed(self):
        before = self.flows_and_entries()
        unplugged, deleted, down = (self.boot(server) for server in range(3))
        self.host.kill(hosts.AGENT)
        machines.unplug([unplugged])
        self.neutron.delete_port(deleted.port)
        self.neutron.update_port(down.port, is_admin_state_up=False)

        self.start_agent()

        process.wait_until(
            lambda: self.flows_and_entries() == before,
            'the flows and entries are gone',
            60,
        )
        self.assertEqual(['', ''], [self.stored(deleted), self.stored(down)])

    def test_switch_that_restarts_serves_the_same_addresses(self):
        guest = self.boot()
        address = self.stored(guest)

        # If the switch dies during the request with which the agent begins
        # each round, the agent waits five minutes for the answer.
        seen = len(self.host.log())
        process.wait_until(
            lambda: 'completed. Processed ports' in self.host.log()[seen:],
            'the agent is between two rounds',
            interval=0.05,
        )
        self.host.kill('ovs-vswitchd')
        self.host.start_switch()

        self.await_answer(guest, base.V4)
        self.await_answer(guest, base.V6)
        self.assertEqual(address, self.stored(guest))

    def test_bridge_that_is_deleted_comes_back(self):
        guest = self.boot()

        self.host.run('ovs-vsctl', 'del-br', 'br-meta')

        self.await_answer(guest, base.V4)
        self.await_answer(guest, base.V6)
