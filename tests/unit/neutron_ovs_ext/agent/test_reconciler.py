"""Which ports are served, and what the log says about it."""

from concurrent import futures
import threading
from unittest import mock

from oslo_context import context

from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.model import records
from tests.unit.neutron_ovs_ext import samples
from tests.unit.neutron_ovs_ext.agent import fakes

ONE_ADDRESS = addresses.Range('240.0.0.0/30', 'fa:16:ee:00:00:00')


class EventsTest(fakes.AgentTestCase):
    def test_port_is_withdrawn_and_the_log_gives_the_cause(self):
        for changes, level, cause in (
            ({'device_owner': 'lab:vpn'}, 'DEBUG', "device_owner, 'lab:vpn'"),
            ({'device_id': ''}, 'DEBUG', 'no device_id'),
            ({'admin_state_up': False}, 'DEBUG', 'administratively down'),
            ({'bindings': [samples.binding('b')]}, 'DEBUG', 'neither bound'),
            ({'binding_levels': []}, 'DEBUG', 'binding has failed'),
            ({'device_id': 'a\nb'}, 'ERROR', r"'a\\nb' is not a valid id"),
        ):
            with self.subTest(cause):
                self.boot(5)
                self.assert_serves('port-5')

                self.update(samples.port(5, **changes))
                self.settle()

                self.assert_serves()
                self.assertEqual({}, self.host.rows['tap5'].stored)
                self.assertRegex(
                    self.log, f'{level} .* port-5 gets no metadata: .*{cause}'
                )

    def test_deleted_and_unplugged_ports_are_withdrawn(self):
        self.boot(5)
        self.boot(6)

        self.neutron.delete('port-5')
        self.reconciler.port_changed('port-5')
        self.unplug('port-6')
        self.settle()

        self.assert_serves()
        self.assertIn('port-5 gets no metadata: Neutron has no such', self.log)
        self.assertIn('port-6 gets no metadata: it is not plugged', self.log)

    def test_target_of_a_live_migration_serves_the_port(self):
        self.boot(
            5, bindings=[samples.binding('b', migrating_to=samples.HOST)]
        )

        self.assert_serves('port-5')

    def test_port_of_another_instance_or_project_gets_another_address(self):
        self.boot(5)
        for changes in ({'device_id': 'next'}, {'project_id': 'next'}):
            before = self.service.served['port-5'].address

            self.boot(5, **{'device_id': 'next', **changes})

            self.assertNotEqual(before, self.service.served['port-5'].address)
            self.assertIn(f'cannot keep {before.ipv4}: its device', self.log)
            self.assert_serves('port-5')

    def test_port_that_reuses_a_name_or_number_displaces_the_old_one(self):
        for plug in (guests.Plug('tap5', 6), guests.Plug('tap6', 5)):
            with self.subTest(plug):
                self.new_host()
                self.boot(5)

                self.plug(samples.port(6), plug)

                self.assert_serves('port-6')

    def test_port_waits_for_an_address_until_one_is_released(self):
        self.new_host(ONE_ADDRESS)
        self.boot(5)
        self.boot(6)
        self.assert_serves('port-5')
        self.assertRegex(self.log, 'ERROR .* port-6 gets no .* are in use')

        self.unplug('port-5')
        self.settle()

        self.assert_serves('port-6')

    def test_new_dhcp_port_becomes_a_next_hop(self):
        self.boot(5)

        self.update(samples.port(2, device_owner='network:dhcp'))
        self.reconciler.dhcp_port_changed('network')
        self.settle()

        self.assertEqual(
            {('10.1.0.2', samples.mac(2))},
            self.service.served['port-5'].guest.neighbours,
        )
        self.assert_serves('port-5')

    def test_failed_port_is_retried_and_does_not_hold_up_the_next(self):
        self.host.refused = {'240.0.0.2'}
        self.boot(5)
        self.boot(6)
        self.assertEqual({samples.mac(6): 'instance-6'}, self.host.answers())

        self.assertFalse(self.reconciler.reconcile_pending())
        self.host.refused = set()
        self.assertTrue(self.reconciler.reconcile_pending())

        self.assert_serves('port-5', 'port-6')

    def test_replaced_tap_meta_is_restored(self):
        self.boot(5)
        self.host.is_tap_unchanged = False
        self.host.meta_flows = {}

        self.reconciler.check()
        self.settle()

        self.assert_serves('port-5')

    def test_nothing_is_written_to_a_bridge_that_is_gone(self):
        self.boot(5)
        self.host.is_tap_unchanged = False
        self.host.writes.clear()

        self.unplug('port-5')
        self.report(samples.port(6), samples.plug(6))

        self.assertEqual([], self.host.writes)
        self.settle()
        self.assert_serves('port-6')


class SlowServerTest(fakes.AgentTestCase):
    def test_ports_come_and_go_while_dhcp_ports_are_looked_up(self):
        self.update(samples.port(2, device_owner='network:dhcp'))
        self.boot(5)
        self.boot(6)
        asked, answered = threading.Event(), threading.Event()
        self.neutron.on_request = lambda: (asked.set(), answered.wait(60))

        def change_ports():
            self.boot(7, network_id='another')
            self.unplug('port-5')
            self.neutron.delete('port-6')
            self.reconciler.port_changed('port-6')
            self.reconciler.reconcile_pending()
            self.boot(8)

        with futures.ThreadPoolExecutor(2) as pool:
            pool.submit(self.reconciler.fetch_wanted)
            try:
                self.assertTrue(asked.wait(30))
                pool.submit(change_ports).result(30)
                self.assert_serves('port-7', 'port-8')
            finally:
                answered.set()

        self.settle()
        self.assertEqual(
            {('10.1.0.2', samples.mac(2))},
            self.service.served['port-8'].guest.neighbours,
        )

    def test_restored_port_keeps_its_dhcp_ports_until_they_are_fetched(self):
        self.update(samples.port(2, device_owner='network:dhcp'))
        self.boot(5)
        self.settle()
        self.start_agent()

        self.boot(5)

        self.assertEqual(['replace flows', 'start proxy'], self.host.writes)

    def test_restored_port_that_the_server_does_not_have_is_withdrawn(self):
        self.boot(5)
        del self.neutron['port-5']

        self.start_agent()
        self.settle()

        self.assert_serves()


class RestartTest(fakes.AgentTestCase):
    def test_recorded_port_is_served_while_neutron_is_unreachable(self):
        self.boot(5)
        before = dict(self.service.served)
        self.neutron.on_request = mock.Mock(side_effect=TimeoutError)
        self.host.integration_flows = {}

        self.start_agent()

        self.reconciler.reconcile_pending()
        self.assertFalse(self.reconciler.fetch_wanted())
        self.reconciler.reconcile_pending()
        self.assertEqual(before, self.service.served)
        self.assert_serves('port-5')

    def test_fault_during_the_start_ends_no_agent_and_is_retried(self):
        self.boot(5)
        self.host.faults = ['fails']

        self.start_agent()

        self.assertIn('Will try again to restore', self.log)
        self.settle()
        self.assert_serves('port-5')

    def test_restored_port_that_the_agent_never_reports_is_withdrawn(self):
        self.boot(5)
        self.start_agent()
        del self.host.rows['tap5']

        self.reconciler.check()
        self.reconciler.reconcile_pending()

        self.assert_serves()

    def test_overwritten_record_is_saved_again(self):
        self.boot(5)
        self.host.rows['tap5'].stored[records.IP_KEY] = '240.0.9.9'

        self.boot(5)

        stored = self.host.rows['tap5'].stored
        self.assertEqual('240.0.0.2', stored[records.IP_KEY])

    def test_untrusted_address_is_dropped_and_the_log_says_why(self):
        for number in range(2, 7):
            self.boot(number)
        rows = self.host.rows
        # The copy comes first, but the proxy shows who was using the address.
        for key in (records.IP_KEY, records.MAC_KEY):
            rows['tap2'].stored[key] = rows['tap3'].stored[key]
        rows['tap4'].stored[records.VERSION_KEY] = '9'
        rows['tap5'] = rows['tap5']._replace(plug=guests.Plug('tap5', -1))
        self.host.map['240.0.0.6'] = 'another/project/signature/10.1.0.6'
        self.host.owners[samples.mac(6)].add('another')

        self.start_agent()

        self.assert_serves('port-3', 'port-6')
        for line in (
            'ERROR .* port-2 .* another port has 240.0.0.3',
            "ERROR .* port-4 .* its version is '9'",
            'DEBUG .* port-5 .* not trusted: its device is gone',
            'DEBUG .* 240.0.0.2 is not trusted: no valid record',
            'DEBUG .* 240.0.0.6 is not trusted: .* another instance',
        ):
            self.assertRegex(self.log, line)


class DebugLogTest(fakes.AgentTestCase):
    def test_change_is_logged_with_the_request_that_caused_it(self):
        self.boot(5)
        context.RequestContext(request_id='req-update')
        self.update(samples.port(5, pairs=[(samples.mac(5), '10.9.0.0/16')]))
        context.RequestContext(request_id='req-later')

        self.settle()

        for line in (
            'Applying .* port-5 .* integration bridge: 1 missing, 0 wrong',
            f'trusted to send only from .*10.9.0.0/16 at {samples.mac(5)}',
        ):
            self.assertRegex(self.log, rf'DEBUG \[req-update\] .*{line}')

    def test_secret_and_signature_are_never_logged(self):
        self.boot(5)
        signature = self.host.map['240.0.0.2'].split('/')[2]
        self.host.faults = ['fails', 'fails', 'fails']
        self.boot(5, ips=['10.1.0.99'])
        self.settle()
        self.host.rows['tap5'].stored.clear()
        self.start_agent()

        for logged in ('Applied', 'Replacing', 'Traceback', 'not trusted'):
            self.assertIn(logged, self.log)
        self.assertEqual(64, len(signature))
        self.assertNotIn(signature, self.log)
        self.assertNotIn(samples.SECRET, self.log)
