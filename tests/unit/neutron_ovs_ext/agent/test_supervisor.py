"""What happens to guests and to the agent while the proxy cannot run."""

from neutron_ovs_ext import errors
from tests.unit.neutron_ovs_ext.agent import fakes


class SupervisorTest(fakes.AgentTestCase):
    def setUp(self):
        super().setUp()
        self.boot(5)

    def kill_proxy(self):
        fakes.Proxy(self.host).stop()

    def test_dead_proxy_is_restarted_unless_tap_meta_has_changed(self):
        self.kill_proxy()
        self.host.is_tap_unchanged = False
        self.supervisor.check()
        self.assertFalse(self.host.is_proxy_running)

        self.host.is_tap_unchanged = True
        self.supervisor.check()

        self.assert_serves('port-5')

    def test_guests_wait_while_a_proxy_that_cannot_reload_is_replaced(self):
        self.host.can_reload = False

        self.start_agent()

        self.assertEqual(
            [
                *('hold', 'drain', 'stop proxy'),
                *('replace flows', 'start proxy', 'let through'),
            ],
            self.host.writes,
        )

    def test_taken_port_stops_no_agent_and_no_guest_reaches_its_holder(self):
        self.kill_proxy()
        self.host.other_listeners = ['*:16925 apache2']

        self.start_agent()
        self.boot(6)
        self.unplug('port-5')

        self.assertRegex(self.log, r'ERROR .* taken by \*:16925 apache2')
        self.assertRaises(errors.MetadataError, self.supervisor.check)
        self.assertTrue(self.host.is_holding)
        self.host.other_listeners = []
        self.settle()
        self.assertFalse(self.host.is_holding)
        self.assert_serves('port-6')

    def test_port_that_is_taken_after_a_crash_is_closed_to_guests_too(self):
        self.kill_proxy()
        self.host.other_listeners = ['*:16925 apache2']

        self.assertRaises(errors.MetadataError, self.supervisor.check)

        self.assertTrue(self.host.is_holding)

    def test_proxy_that_a_new_agent_cannot_reload_is_replaced_later(self):
        self.host.faults = [None, 'fails']
        self.start_agent()
        self.host.writes.clear()

        self.settle()

        self.assertEqual(['stop proxy', 'start proxy'], self.host.writes)
        self.assert_serves('port-5')
