"""What a compute host makes of its devices, and of an operator's changes."""

import contextlib
import os
import shutil
import signal
from unittest import mock

from nova import exception
from nova.tests.functional.api import client

from nova_plugin.one_time_use import placement
from tests.functional.nova_plugin import otu

FIRST, SECOND, THIRD = (f'0000:81:0{x}.0' for x in range(3))
UNFLAGGED = otu.spec(one_time_use=None)


class OperatorTest(otu.OtuTestCase):
    def test_zero_after_the_release_counts_at_once_and_no_other_does(self):
        self.start(count=1)
        server = self.boot()
        self.reserve(FIRST, 0)
        self.audit()
        self.assertEqual({FIRST}, self.reserved())
        self.delete(server)
        self.assertEqual({FIRST: 'dirty'}, self.states())

        self.reserve(FIRST, 0)

        self.assertEqual([FIRST], self.devices_of(self.boot()))
        self.assertEqual(
            ['available', 'in-use', 'dirty', 'available', 'in-use'],
            [x['state'] for x in self.show(FIRST)['history']],
        )

    def test_zero_before_the_reservation_was_confirmed_is_undone(self):
        self.start(count=1)
        server = self.boot()

        def unconfirmed(method, url, call):
            if url.endswith('/inventories'):
                raise placement.PlacementError('Placement is down.')
            return call()

        with self.placement_calls(unconfirmed):
            self.delete(server)
        self.assertEqual({FIRST: 'dirty'}, self.states())
        self.reserve(FIRST, 0)
        self.poll()

        self.assertEqual({FIRST}, self.reserved())
        self.assertEqual({FIRST: 'dirty'}, self.states())

    def test_zero_from_a_restored_backup_of_placement_is_undone(self):
        self.start(count=1)
        self.use()
        self.reserve(FIRST, 0)
        # A backup has an older generation, which the API cannot set.
        (device,) = self.ledger().devices()
        later = device.confirmed.__class__(device.provider, otu.CLASS, 99)
        self.ledger().save(device.having(confirmed=later))

        self.audit()

        self.assertEqual({FIRST}, self.reserved())

    def test_class_that_changes_and_changes_back_is_no_operators_zero(self):
        self.start(count=1)
        self.use()
        with mock.patch('nova_plugin.one_time_use.host.Host.sweep'):
            self.restart(specs=[otu.spec(resource_class='CUSTOM_OTHER')])
            self.assertEqual({FIRST}, self.reserved())
        self.restart(specs=[otu.spec()])

        self.assertEqual({FIRST: 'dirty'}, self.states())
        self.assertEqual({FIRST}, self.reserved())


class FirstStartTest(otu.OtuTestCase):
    def test_allocated_device_is_burned_and_a_reserved_one_waits(self):
        self.start(count=3, specs=[UNFLAGGED])
        self.assertFalse(self.ledger().exists())
        server = self.boot()
        (used,) = self.devices_of(server)
        reserved, free = sorted({FIRST, SECOND, THIRD} - {used})
        self.reserve(reserved)

        self.restart(specs=[otu.spec()])
        self.clean()

        self.assertEqual(
            {used: 'in-use', reserved: 'dirty', free: 'available'},
            self.states(),
        )
        self.assertEqual({used, reserved}, self.reserved())
        self.assertEqual([], self.eraser.calls)
        shown = self.show(used)
        self.assertEqual(server['id'], shown['instance_id'])
        self.assertEqual(server['tenant_id'], shown['project_id'])

        self.otu('POST', f'/compute1/{reserved}/clean', status=202)
        self.assert_nothing_leaked_or_stranded()

    def test_reservation_is_kept_if_the_class_changes_at_first_start(self):
        self.start(count=1, specs=[UNFLAGGED])
        self.reserve(FIRST)
        self.restart(specs=[otu.spec(resource_class='CUSTOM_OTHER')])
        self.assertEqual({FIRST}, self.reserved())

    def test_flag_that_is_removed_protects_until_the_device_is_clean(self):
        self.start(count=1)
        self.use()
        self.restart(specs=[UNFLAGGED])

        def traits():
            return self._get_provider_traits(self.providers()[FIRST])

        self.assertIn('HW_PCI_ONE_TIME_USE', traits())
        self.boot(state='ERROR')
        self.clean()
        self.audit()
        self.assertNotIn('HW_PCI_ONE_TIME_USE', traits())
        self.boot()
        self.assertEqual((set(), {}), (self.reserved(), self.states()))

    def test_option_quarantines_new_devices_and_no_zero_ends_that(self):
        self.start(count=1)
        self.flags(quarantine_new_devices=True, group='outfitter')
        self.restart(count=2)
        self.reserve(SECOND, 0)
        self.poll()

        self.assertEqual(
            {FIRST: 'available', SECOND: 'quarantined'}, self.states()
        )
        self.assertEqual({SECOND}, self.reserved())

    def test_device_with_no_serial_at_a_new_address_is_quarantined(self):
        self.start(count=1)
        self.use()
        self.restart(count=1, bus=0x91, names=[FIRST])

        moved = self.show('0000:91:00.0')
        self.assertEqual('quarantined', moved['state'])
        self.assertIn(f'dirty at {FIRST}', moved['reason'])
        self.assertFalse(self.show(FIRST)['present'])
        self.boot(state='ERROR')

        self.otu('POST', '/compute1/0000:91:00.0/clean', status=202)
        self.otu('POST', f'/compute1/{FIRST}/clean', status=409)
        self.otu('POST', f'/compute1/{FIRST}/release', {'reason': 'It moved'})
        self.assert_nothing_leaked_or_stranded()

    def test_drives_that_change_places_while_it_runs_are_followed(self):
        self.start(serials=True)
        dirty = self.use()
        self.hardware(names=[SECOND, FIRST], serials=True)

        server = self.try_boot()
        self.audit()
        if server['status'] == 'ERROR':
            server = self.boot()

        self.assertEqual([dirty], self.devices_of(server))
        self.assert_nothing_leaked_or_stranded()

    def test_drive_that_moves_under_its_server_is_neither_erased_nor_given(
        self,
    ):
        self.start(serials=True)
        server = self.boot()
        (own,) = self.devices_of(server)
        dirty = self.use()
        self._stop_server(server)

        def start():
            with contextlib.suppress(client.OpenStackApiException):
                self.api.post_server_action(server['id'], {'os-start': None})
            return self.at_rest(server)['status']

        self.hardware(names=[SECOND, FIRST], serials=True)
        # This is how a guest is resumed, before the ledger has had a look.
        with mock.patch('nova_plugin.one_time_use.host.Host.identify'):
            self.assertEqual('SHUTOFF', start())
        self.restart()
        self.clean()
        self.assertEqual('SHUTOFF', start())
        self.assertEqual({'quarantined'}, {*self.states().values()})
        self.assertIn(server['id'], self.show(dirty)['reason'])
        self.assertEqual([], self.eraser.calls)

        self.hardware(serials=True)
        self.assertEqual('ACTIVE', start())
        self.audit()
        self.assertEqual({own: 'in-use', dirty: 'quarantined'}, self.states())
        self.otu('POST', f'/compute1/{dirty}/clean', status=202)
        self.assert_nothing_leaked_or_stranded()

    def test_provider_that_was_left_with_no_inventory_is_mended(self):
        self.start()
        dirty = self.use()
        for uuid in self.providers().values():
            url = f'/resource_providers/{uuid}/inventories'
            self.assertEqual(
                204, self.placement.delete(url, version='1.5').status
            )

        self.restart()

        self.assertEqual({dirty}, self.reserved())
        self.boot()
        self.assert_nothing_leaked_or_stranded()

    def test_guest_that_outlives_its_server_keeps_the_device_in_use(self):
        self.flags(running_deleted_instance_action='noop')
        self.start(count=1)
        server = self.boot()
        service = self.computes['compute1'].service_ref.uuid
        self.api.put_service_force_down(service, True)
        self.delete(server)
        self.api.put_service_force_down(service, False)
        self.restart()
        self.audit()
        self.clean()
        self.assertEqual({FIRST: 'in-use'}, self.states())

        guest = self.libvirt_of('compute1').lookupByUUIDString(server['id'])
        guest.destroy()
        guest.undefine()
        self.poll()
        self.assertEqual({FIRST: 'dirty'}, self.states())


class StartUpTest(otu.OtuTestCase):
    def refusal(self, **options):
        host = f'compute{len(self.machine_starts) + 1}'
        self.machine_starts.append(host)
        error = self.assertRaises(
            exception.NovaException, self.start, host, **options
        )
        self.assertIn('one_time_use', str(error))
        return str(error)

    def test_flag_that_would_be_ignored_stops_the_service(self):
        self.machine_starts = []
        misspelt = otu.spec(one_time_use=None, **{'one-time-use': True})
        self.assertIn('Did you mean', self.refusal(specs=[misspelt]))
        for network in ('physnet4', None):
            flagged = otu.spec('VF', physical_network=network)
            self.assertIn(
                'virtual function', self.refusal(kind='PF', specs=[flagged])
            )
        self.assertIn(
            'an earlier entry', self.refusal(specs=[UNFLAGGED, otu.spec()])
        )
        self.flags(report_in_placement=False, group='pci')
        self.assertIn('report_in_placement', self.refusal())

    def test_ledger_that_cannot_be_read_stops_the_service(self):
        self.start(count=1)
        (self.ledger().folder / 'ledger.sqlite').write_bytes(b'')

        with mock.patch('os.kill') as kill:
            self.poll()
        kill.assert_called_once_with(os.getpid(), signal.SIGTERM)
        self.boot(state='ERROR')
        error = self.assertRaises(
            exception.InvalidConfiguration, self.restart, specs=[]
        )
        self.assertIn('quarantine_new_devices', str(error))

        shutil.rmtree(self.ledger().folder)
        self.flags(quarantine_new_devices=True, group='outfitter')
        self.start(count=1)
        self.assertEqual({FIRST: 'quarantined'}, self.states())
