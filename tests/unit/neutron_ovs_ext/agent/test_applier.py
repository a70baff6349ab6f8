"""What is written to the switch and the proxy, and in which order."""

import contextlib

import hypothesis
from hypothesis import strategies

from neutron_ovs_ext import errors
from neutron_ovs_ext.model import addresses
from tests.unit.neutron_ovs_ext import samples
from tests.unit.neutron_ovs_ext.agent import fakes

NOTHING = '0 missing, 0 wrong, 0 stray'
FIVE_ADDRESSES = addresses.Range('240.0.0.0/29', 'fa:16:ee:00:00:00')
EVENTS = strategies.tuples(
    strategies.sampled_from(
        [
            *('plug', 'plug', 'report', 'unplug', 'change'),
            *('work', 'restart', 'kill proxy'),
        ]
    ),
    strategies.integers(2, 5),
    strategies.integers(2, 5),
    strategies.lists(
        strategies.sampled_from([None, 'fails', 'times out']), max_size=3
    ),
)


class OrderTest(fakes.AgentTestCase):
    def writes_of(self, action, *args, **kwargs):
        self.host.writes.clear()
        action(*args, **kwargs)
        self.settle()
        return list(self.host.writes)

    def test_entries_are_added_before_the_flows_and_removed_after_them(self):
        self.assertEqual(
            [
                'map: 2 missing, 0 wrong, 0 stray',
                'flows: 8 missing, 0 wrong, 0 stray; '
                '8 missing, 0 wrong, 0 stray',
                'save records',
            ],
            self.writes_of(self.boot, 5),
        )
        self.assertEqual(
            [
                'remove flows',
                'map: 0 missing, 0 wrong, 2 stray',
                'erase record',
            ],
            self.writes_of(self.unplug, 'port-5'),
        )
        self.assert_serves()

    def test_only_the_difference_is_written(self):
        self.boot(5)
        paired = samples.port(5, pairs=[(samples.mac(5), '10.9.0.0/16')])

        self.assertEqual([], self.writes_of(self.boot, 5))
        self.assertEqual(
            [f'flows: 1 missing, 0 wrong, 0 stray; {NOTHING}', 'save records'],
            self.writes_of(self.update, paired),
        )
        self.assertEqual(
            [
                'map: 0 missing, 1 wrong, 0 stray',
                f'flows: 2 missing, 0 wrong, 3 stray; {NOTHING}',
                'save records',
            ],
            self.writes_of(self.update, samples.port(5, ips=['10.1.0.99'])),
        )
        self.assert_serves('port-5')

    def test_flow_whose_match_stays_gets_its_new_actions(self):
        both = [(samples.mac(9), '10.1.0.5'), (samples.mac(5), '10.1.0.5')]
        self.host.owners[samples.mac(9)] = {'instance-5'}
        self.boot(5, pairs=both)
        swapped = samples.port(5, pairs=both, mac_address=samples.mac(9))

        self.assertIn(
            f'flows: 0 missing, 2 wrong, 0 stray; {NOTHING}',
            self.writes_of(self.update, swapped),
        )

    def test_port_costs_the_same_writes_beside_many_others(self):
        alone = self.writes_of(self.boot, 2)
        for number in range(3, 30):
            self.boot(number)

        self.assertEqual(alone, self.writes_of(self.boot, 30))

    def test_ports_that_arrive_together_are_written_together(self):
        self.host.writes.clear()
        for number in range(2, 30):
            self.report(samples.port(number), samples.plug(number))
        self.assertEqual([], self.host.writes)

        self.settle()

        kinds = [write.partition(':')[0] for write in self.host.writes]
        self.assertEqual(['map', 'flows', 'save records'], kinds)
        self.assert_serves(*(f'port-{number}' for number in range(2, 30)))

    def test_restart_removes_nothing_of_a_recorded_port(self):
        self.boot(5)
        self.host.connected = {'240.0.0.2'}

        self.start_agent()
        self.settle()

        self.assertEqual(['replace flows', 'start proxy'], self.host.writes)
        self.assert_serves('port-5')

    def test_address_that_changes_its_instance_has_no_entry_meanwhile(self):
        self.boot(2)
        self.host.rows = {'tap6': samples.row(samples.record(6))}
        self.host.rows['tap6'].stored.update(
            outfitter_metadata_ip='240.0.0.2',
            outfitter_metadata_mac='fa:16:ee:00:00:02',
        )
        self.host.connected = {'240.0.0.2'}
        self.update(samples.port(6))

        self.start_agent()

        self.assertEqual(
            [
                'remove entry 240.0.0.2',
                'remove entry fe80:ffff:a9fe:a9fe::2',
                'replace flows',
                'end connections of 240.0.0.2',
                'start proxy',
            ],
            self.host.writes,
        )
        self.assert_serves('port-6')


class FailureTest(fakes.AgentTestCase):
    def test_unconfirmed_flows_are_removed_when_the_port_changes_back(self):
        self.boot(5)
        self.host.faults = ['times out']
        self.boot(5, pairs=[(samples.mac(5), '10.9.0.0/16')])

        self.boot(5)

        self.assert_serves('port-5')

    def test_proxy_that_refuses_a_change_is_replaced_with_the_whole_map(self):
        self.boot(5)
        self.host.faults = ['fails']

        self.boot(6)

        self.assertIn('Replacing the metadata proxy', self.log)
        self.assert_serves('port-5', 'port-6')

    def test_proxy_whose_start_is_not_confirmed_gets_the_later_changes(self):
        self.host.faults = ['fails', 'times out']
        self.boot(5)
        self.assertIn('start proxy times out', self.log)

        self.unplug('port-5')

        self.assert_serves()

    def test_flow_that_the_switch_refuses_affects_only_its_own_port(self):
        self.host.refused = {'240.0.0.3'}
        for number in (2, 3, 4):
            self.report(samples.port(number), samples.plug(number))

        self.assertFalse(self.reconciler.reconcile_pending())

        self.assertCountEqual(
            ['instance-2', 'instance-4'], self.host.answers().values()
        )
        self.host.refused = set()
        self.settle()
        self.assert_serves('port-2', 'port-3', 'port-4')

    def test_late_removal_spares_the_next_port_on_the_same_device(self):
        self.boot(5)
        self.host.faults = ['fails']
        self.host.owners[samples.mac(5)].add('instance-6')

        self.plug(samples.port(6, mac_address=samples.mac(5)), samples.plug(5))
        self.settle()

        self.assert_serves('port-6')
        self.assertTrue(self.host.rows['tap5'].stored)

    @hypothesis.given(strategies.lists(EVENTS, min_size=8, max_size=20))
    def test_no_failure_leaks_an_identity_or_is_left_unrepaired(self, events):
        self.new_host(FIVE_ADDRESSES)
        for event, number, other, faults in events:
            self.host.faults = list(faults)
            with contextlib.suppress(errors.MetadataError):
                self.cause(event, number, other)
        self.host.faults = []

        self.settle()

        self.assert_serves(*(row.port_id for row in self.host.rows.values()))

    def cause(self, event, number, other):
        if event == 'plug':
            self.plug(samples.port(number), samples.plug(other))
        elif event == 'report':
            self.report(samples.port(number), samples.plug(other))
        elif event == 'unplug':
            self.unplug(f'port-{number}')
        elif event == 'change':
            self.update(samples.port(number, ips=[f'10.2.0.{other}']))
        elif event == 'work':
            self.reconciler.fetch_wanted()
            self.reconciler.reconcile_pending()
            self.reconciler.check()
            self.supervisor.check()
        elif event == 'kill proxy':
            fakes.Proxy(self.host).stop()
        else:
            self.start_agent()
            for row in list(self.host.rows.values()):
                self.reconciler.plugged(row.port_id, row.plug)
