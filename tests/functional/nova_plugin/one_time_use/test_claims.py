"""Each kind of claim takes and burns the clean device that was allocated."""

import itertools
from unittest import mock

from nova.tests.functional.api import client

from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store import placement
from tests.functional.nova_plugin.one_time_use import otu

FIRST, SECOND, THIRD = (f'0000:81:0{slot}.0' for slot in range(3))
THERE = [f'0000:82:0{slot}.0' for slot in range(3)]


class MovesTest(otu.OtuTestCase):
    def beside_two_dirty_devices(self, flavor=None):
        """Return a server, and a second host whose middle device is clean."""
        self.start(count=1)
        server = self.boot(flavor)
        self.start('compute2', count=3)
        for address in THERE[::2]:
            self.observer.data_of[address] = 'another server'
            self.reserve(address)
        return server

    def assert_moved(self, server):
        self.assertEqual([THERE[1]], self.devices_of(server))
        self.assertIn(THERE[1], self.allocated(server))
        self.assertEqual({FIRST, *THERE}, self.reserved())
        self.assertEqual([], self.observer.leaks)

    def test_cold_migration_keeps_the_source_until_it_is_confirmed(self):
        server = self.beside_two_dirty_devices()
        self._migrate_server(server)
        self.assert_moved(server)
        self.audit()
        self.assertEqual('in-use', self.states()[FIRST])

        self._confirm_resize(server)
        self.poll()
        states = self.states()
        self.assertEqual(
            ('dirty', 'in-use'), (states[FIRST], states[THERE[1]])
        )

    def test_revert_goes_back_to_an_untouched_device_and_leaves_one_dirty(
        self,
    ):
        server = self.beside_two_dirty_devices()
        self._migrate_server(server)
        self.audit()
        self.clean()
        self._revert_resize(server)
        self.poll()

        self.assertEqual([FIRST], self.devices_of(server))
        self.assertEqual([], self.eraser.calls)
        states = self.states()
        self.assertEqual(
            ('in-use', 'dirty'), (states[FIRST], states[THERE[1]])
        )

    def test_guest_is_fitted_to_the_numa_node_of_its_allocated_device(self):
        specs = {'hw:numa_nodes': 1, 'hw:pci_numa_affinity_policy': 'required'}
        server = self.beside_two_dirty_devices(
            self.flavor_for('nvme:1', **specs)
        )
        self._migrate_server(server)
        self.assert_moved(server)

    def test_live_migration_after_a_resize_has_forgotten_the_providers(self):
        self.start()
        server = self.boot()
        self._resize_server(server, self.flavor_for('nvme:1'))
        self._confirm_resize(server)
        self.start('compute2', count=3)
        for address in THERE[::2]:
            self.reserve(address)

        self._live_migrate(server)

        self.assertEqual([THERE[1]], self.devices_of(server))
        self.assertEqual({FIRST, SECOND, *THERE}, self.reserved())
        # Upstream Nova would not free it until the host's next audit.
        self.delete(server)
        self.assertEqual('dirty', self.states()[THERE[1]])

    def test_live_migration_passes_over_a_host_that_refuses(self):
        self.start(count=1)
        server = self.boot()
        self.start('compute2', count=1)
        self.start('compute3', count=1)
        refused = []

        def reserve_once(address):
            if not refused:
                refused.append(address)
                self.reserve(address)

        with (
            self.before_the_claim(reserve_once, 'compute2'),
            self.before_the_claim(reserve_once, 'compute3'),
        ):
            self._live_migrate(server)

        self.assertCountEqual(
            ['0000:82:00.0', '0000:83:00.0'], refused + self.devices_of(server)
        )

    def test_evacuation_leaves_the_source_in_use_until_its_guest_is_gone(self):
        server = self.beside_two_dirty_devices()
        source = self.computes['compute1']
        self.api.put_service_force_down(source.service_ref.uuid, True)
        self._evacuate_server(server)
        self.assert_moved(server)
        # The host was only thought to be down.
        self.audit()
        self.clean()
        self.assertEqual([], self.eraser.calls)

        self.restart()
        self.clean()
        self.assertEqual([FIRST], self.eraser.calls)

    def test_rebuild_keeps_the_device_and_unshelve_takes_another(self):
        self.start()
        server = self.boot()
        (first,) = self.devices_of(server)
        self._rebuild_server(server, server['image']['id'])
        self.assertEqual({first}, self.reserved())

        self._shelve_server(server)
        self._unshelve_server(server)

        self.assertEqual({FIRST, SECOND} - {first}, {*self.devices_of(server)})
        self.assertEqual({FIRST, SECOND}, self.reserved())
        self.assert_nothing_leaked_or_stranded()

    def test_shelve_just_after_a_resize_still_leaves_the_device_dirty(self):
        self.start(count=3)
        server = self.boot()
        self._resize_server(server, self.flavor_for('nvme:1'))
        self._confirm_resize(server)

        self._shelve_server(server)
        self.poll()

        self.assertCountEqual(
            ['available', 'dirty', 'dirty'], self.states().values()
        )
        self._unshelve_server(server)
        self.assertEqual(self.allocated(server), self.devices_of(server))
        self.assertEqual(1, len(self.devices_of(server)))

    def test_move_matches_each_alias_to_its_own_class(self):
        other = {'resource_class': 'CUSTOM_OTHER', 'one_time_use': None}
        self.start(
            specs=[otu.spec(address=FIRST), otu.spec(address=SECOND, **other)]
        )
        server = self.boot(self._create_flavor(vcpu=1))

        self._resize_server(server, self.flavor_for('other:1'))

        self.assertEqual([SECOND], self.devices_of(server))
        self.assertEqual(set(), self.reserved())


class RefusalsTest(otu.OtuTestCase):
    def test_device_reserved_after_scheduling_is_swapped_for_a_clean_one(self):
        self.start()
        late = []
        with self.before_the_claim(
            lambda address: (late.append(address), self.reserve(address))
        ):
            server = self.boot()

        (given,) = self.devices_of(server)
        self.assertCountEqual([FIRST, SECOND], [given, *late])
        self.assertEqual([given], self.allocated(server))
        self.assertEqual({given: 'in-use', late[0]: 'dirty'}, self.states())

    def test_device_reserved_after_scheduling_is_refused_with_no_spare(self):
        self.start(count=1)
        with self.before_the_claim(self.reserve):
            server = self.boot(state='ERROR')

        # The scheduler did find the host, so the fault is not NoValidHost.
        self.assertIn('maximum number of retries', server['fault']['message'])
        self.assertIsNone(server['OS-EXT-SRV-ATTR:host'])
        self.assertEqual([], self.allocated(server))
        self.reserve(FIRST, 0)
        self.assertEqual([FIRST], self.devices_of(self.boot()))

    def test_burn_that_cannot_be_recorded_fails_and_strands_nothing(self):
        self.start()
        both = self.flavor_for('nvme:2')
        for answer_is_lost in (False, True):
            puts = itertools.count()

            def fail(method, url, call, puts=puts, lost=answer_is_lost):
                # The second burn fails, and so do the tries to undo both.
                if method == 'put' and next(puts):
                    if lost:
                        call()
                    raise placement.PlacementError('Placement is down.')
                return call()

            with self.placement_calls(fail):
                server = self.boot(both, 'ERROR')
            self.assertIsNone(server['OS-EXT-SRV-ATTR:host'])
            self.poll()
            self.assertEqual(set(), self.reserved())
            self.assertEqual({'available'}, {*self.states().values()})

        self.assertEqual({}, self.observer.data_of)
        self.assertCountEqual(
            [FIRST, SECOND], self.devices_of(self.boot(both))
        )

    def test_cleaned_device_is_claimed_beside_another_before_any_audit(self):
        self.start()
        self.use()
        self.clean()

        both = self.boot(self.flavor_for('nvme:2'))

        self.assertCountEqual([FIRST, SECOND], self.devices_of(both))

    def test_claim_fails_before_placement_if_the_ledger_is_full(self):
        self.start(count=1)
        full = ledger.LedgerError('database or disk is full')
        with mock.patch.object(ledger.Ledger, 'save', side_effect=full):
            self.boot(state='ERROR')

        self.assertEqual(set(), self.reserved())
        self.boot()

    def test_calls_are_none_without_such_a_device_and_few_with_one(self):
        plain = {'resource_class': 'CUSTOM_OTHER', 'one_time_use': False}
        self.start(
            count=3, specs=[otu.spec(address=THIRD, **plain), otu.spec()]
        )
        self.start('compute2', count=12)

        def calls(flavor, host):
            made = []
            with self.placement_calls(
                lambda method, url, call: (made.append(method), call())[1]
            ):
                self.boot(flavor, host=host)
            return made

        self.assertEqual([], calls(self._create_flavor(vcpu=1), 'compute1'))
        self.assertEqual([], calls(self.flavor_for('other:1'), 'compute1'))
        for host in self.computes:
            self.assertEqual(['get'] * 3 + ['put'], calls(self.flavor, host))

        self.audit()
        made = []
        with self.placement_calls(
            lambda method, url, call: (made.append(url), call())[1]
        ):
            self.audit()
        self.assertEqual(len(self.computes), len(made))


class UnallocatedTest(otu.OtuTestCase):
    PCI_IN_PLACEMENT = False

    def test_without_pci_in_placement_each_clean_device_is_still_used(self):
        self.start()
        first = self.use()
        server = self.boot()

        self.assertEqual({FIRST, SECOND} - {first}, {*self.devices_of(server)})
        self.assertEqual(self.devices_of(server), self.allocated(server))
        self.assertEqual({FIRST, SECOND}, self.reserved())
        self.boot(state='ERROR')
        self.assert_nothing_leaked_or_stranded()


class PortsTest(otu.OtuTestCase):
    def attach(self, server):
        port = self.neutron.create_port({'port': dict(otu.PF_PORT)})['port']
        body = {'interfaceAttachment': {'port_id': port['id']}}
        self.api.attach_interface(server['id'], body)
        return port['id']

    def test_attach_burns_and_detach_leaves_it_dirty(self):
        self.start(kind='PF', count=1)
        server = self.boot(self._create_flavor(vcpu=1))
        port = self.attach(server)
        self.assertEqual({FIRST: 'in-use'}, self.states())
        self.assertEqual(server['tenant_id'], self.show(FIRST)['project_id'])

        self.api.detach_interface(server['id'], port)
        self.notifier.wait_for_versioned_notifications(
            'instance.interface_detach.end'
        )
        self.poll()
        self.assertEqual({FIRST: 'dirty'}, self.states())
        other = self.boot(self._create_flavor(vcpu=1))
        refusal = self.assertRaises(
            client.OpenStackApiException, self.attach, other
        )
        self.assertEqual(400, refusal.response.status_code)

        self.clean()
        self.attach(other)
        self.assertEqual([FIRST], self.devices_of(other))
        self.assertEqual([], self.observer.leaks)

    def test_scheduler_is_offered_the_function_only_while_it_is_clean(self):
        self.start(kind='PF', count=1)
        self.use(self.boot_with_port)
        self.restart()

        server = self.boot_with_port('ERROR')
        self.assertIn('No valid host', server['fault']['message'])

        self.clean()
        self.poll()
        self.boot_with_port()

    def test_function_is_not_cleaned_while_a_guest_has_a_virtual_one(self):
        unflagged = otu.spec('VF', one_time_use=None)
        self.start(kind='PF', count=1, specs=[otu.spec('PF'), unflagged])
        server = self.boot_with_port(port=self.neutron.network_4_port_1)

        refusal = self.otu(
            'POST', f'/compute1/{FIRST}/clean', None, 409, '1.5'
        )

        self.assertIn(server['id'], refusal['conflictingRequest']['message'])
        self.assertEqual('outfitter.otu_device.in_use', refusal['error_code'])
        self.assertEqual({FIRST: 'in-use'}, self.states())

    def test_virtual_functions_of_a_dirty_function_are_withheld_too(self):
        unflagged = otu.spec('VF', one_time_use=None)
        self.start(kind='PF', count=1, specs=[otu.spec('PF'), unflagged])
        self.use(self.boot_with_port)
        port = self.neutron.network_4_port_1
        self.boot_with_port('ERROR', port)
        self.restart(specs=[unflagged])
        self.boot_with_port('ERROR', port)

        self.otu('POST', f'/compute1/{FIRST}/release', {'reason': 'Flashed'})
        self.boot_with_port('ACTIVE', port)
