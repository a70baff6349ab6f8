"""What a compute host makes of its devices, and of an operator's changes."""

import contextlib
import os
import shutil
import signal
import sqlite3
from unittest import mock

from nova import exception

from nova_plugin.one_time_use.store import placement
import tests
from tests.functional.nova_plugin.one_time_use import otu

FIRST, SECOND, THIRD = (f'0000:81:0{slot}.0' for slot in range(3))
UNFLAGGED = otu.spec(one_time_use=None)
RELEASED_LEDGER = (
    tests.ROOT / 'tests/unit/nova_plugin/one_time_use/released/ledger.sql'
)


class OperatorTest(otu.OtuTestCase):
    def test_unreserving_counts_at_once_if_dirty_and_not_while_in_use(self):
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
            [
                *('quarantined', 'returning', 'available'),
                *('in-use', 'dirty', 'available', 'in-use'),
            ],
            [entry['state'] for entry in self.show(FIRST)['history']],
        )

    def test_unreserving_before_the_reservation_was_confirmed_is_undone(self):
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

    def test_reservation_lost_with_a_backup_of_placement_is_restored(self):
        self.start(count=1)
        self.use()
        self.reserve(FIRST, 0)
        # A backup has an older generation, which the API cannot set.
        (device,) = self.ledger().devices()
        later = device.confirmed.__class__(device.provider, otu.CLASS, 99)
        self.ledger().save(device.having(confirmed=later))

        self.audit()

        self.assertEqual({FIRST}, self.reserved())

    def test_class_that_changes_and_changes_back_leaves_it_dirty(self):
        self.start(count=1)
        self.use()
        with mock.patch(
            'nova_plugin.one_time_use.tracker.reconcile.HostDevices.audit'
        ):
            self.restart(specs=[otu.spec(resource_class='CUSTOM_OTHER')])
            self.assertEqual({FIRST}, self.reserved())
        self.restart(specs=[otu.spec()])

        self.assertEqual({FIRST: 'dirty'}, self.states())
        self.assertEqual({FIRST}, self.reserved())


class FirstStartTest(otu.OtuTestCase):
    def test_allocated_device_is_burned_and_the_others_wait(self):
        self.start(count=3, specs=[UNFLAGGED])
        self.assertFalse(self.ledger().exists())
        server = self.boot()
        (used,) = self.devices_of(server)
        reserved, free = sorted({FIRST, SECOND, THIRD} - {used})
        self.reserve(reserved)

        self.restart(specs=[otu.spec()])
        self.clean()

        self.assertEqual(
            {used: 'in-use', reserved: 'quarantined', free: 'quarantined'},
            self.states(),
        )
        self.assertEqual({used, reserved, free}, self.reserved())
        self.assertEqual([], self.eraser.calls)
        shown = self.show(used)
        self.assertEqual(server['id'], shown['instance_id'])
        self.assertEqual(server['tenant_id'], shown['project_id'])

        self.clean_quarantined()
        self.assert_nothing_leaked_or_stranded()

    def test_option_takes_a_new_device_for_clean_unless_it_is_reserved(self):
        self.flags(quarantine_new_devices=False, group='outfitter')
        self.start(specs=[UNFLAGGED])
        self.reserve(FIRST)

        self.restart(specs=[otu.spec()])
        self.clean()

        self.assertEqual({FIRST: 'dirty', SECOND: 'available'}, self.states())
        self.assertEqual(({FIRST}, []), (self.reserved(), self.eraser.calls))

    def test_reservation_is_kept_if_the_class_changes_at_first_start(self):
        self.flags(quarantine_new_devices=False, group='outfitter')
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

    def test_new_device_is_quarantined_and_unreserving_does_not_end_that(self):
        self.start(count=1, serials=True)
        self.restart(count=2, serials=True)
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
        self.assertEqual(
            'outfitter.otu_device.absent',
            self.error_code('POST', f'/compute1/{FIRST}/clean'),
        )
        self.otu('POST', f'/compute1/{FIRST}/release', {'reason': 'It moved'})
        self.assert_nothing_leaked_or_stranded()

    def test_drives_that_change_places_while_it_runs_are_followed(self):
        self.start(serials=True)
        dirty = self.use()
        self.hardware(names=[SECOND, FIRST], serials=True)

        self.assertEqual('ERROR', self.try_boot()['status'])
        # Both were unplugged, but only one is known to have been used.
        self.assertEqual({'quarantined'}, {*self.states().values()})
        self.audit()
        self.release_new()
        server = self.boot()

        self.assertEqual([dirty], self.devices_of(server))
        self.clean_quarantined()
        self.assert_nothing_leaked_or_stranded()

    def test_drive_that_moves_under_its_server_is_neither_erased_nor_given(
        self,
    ):
        self.start(serials=True)
        server = self.boot()
        (own,) = self.devices_of(server)
        dirty = self.use()
        self._stop_server(server)

        self.hardware(names=[SECOND, FIRST], serials=True)
        self.assertEqual('SHUTOFF', self.try_start(server))
        self.restart()
        self.clean()
        self.assertEqual('SHUTOFF', self.try_start(server))
        self.assertEqual({'quarantined'}, {*self.states().values()})
        self.assertIn(server['id'], self.show(dirty)['reason'])
        self.assertEqual([], self.eraser.calls)

        self.hardware(serials=True)
        self.assertEqual('ACTIVE', self.try_start(server))
        self.audit()
        self.assertEqual({own: 'in-use', dirty: 'quarantined'}, self.states())
        self.otu('POST', f'/compute1/{dirty}/clean', status=202)
        self.assert_nothing_leaked_or_stranded()

    def test_provider_that_was_left_with_no_inventory_is_repaired(self):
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
    def install_released_ledger(self, changes=''):
        database = self.ledger().folder / 'ledger.sqlite'
        database.unlink()
        with contextlib.closing(sqlite3.connect(database)) as db:
            db.executescript(RELEASED_LEDGER.read_text() + changes)

    def test_clean_that_runs_during_the_upgrade_is_started_again(self):
        self.start(count=5, serials=True)
        self.install_released_ledger("""
            UPDATE devices SET record = json_set(
                record, '$.state', 'cleaning', '$.confirmed', NULL
            ) WHERE json_extract(record, '$.state') = 'dirty';
        """)
        with self.ledger().working(THIRD):
            self.restart()

        self.audit()

        self.assertEqual('cleaning', self.states()[THIRD])
        self.clean()
        self.assertIn(THIRD, self.eraser.calls)
        self.assertEqual('available', self.states()[THIRD])

    def test_service_upgrades_the_ledger_of_the_last_release(self):
        self.start(count=5, serials=True)
        self.install_released_ledger()

        self.restart()

        self.assertEqual(
            [
                ('available', 'cleaned'),
                ('quarantined', 'critical-warning'),
                ('dirty', 'clean-failed'),
            ],
            [
                (device['state'], device['reason_code'])
                for device in map(self.show, (FIRST, SECOND, THIRD))
            ],
        )
        self.assertEqual(
            [None, None, 'used', None, 'clean-failed'],
            [entry['reason_code'] for entry in self.show(THIRD)['history']],
        )
        self.clean()
        self.assertIn(THIRD, self.eraser.calls)
        self.assertEqual('available', self.states()[THIRD])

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
        self.flags(report_in_placement=True, group='pci')
        self.flags(compute_driver='libvirt.LibvirtDriver')
        self.assertIn('outfitter.LibvirtDriver', self.refusal())

    def test_ledger_that_cannot_be_read_stops_the_service(self):
        self.start(count=1)
        file = self.ledger().folder / 'ledger.sqlite'
        whole = file.read_bytes()

        with mock.patch('os.kill') as kill:
            # A copy over the file begins by emptying it.
            for content in (b'', whole, b''):
                file.write_bytes(content)
                self.poll()
            kill.assert_not_called()
            self.poll()
        kill.assert_called_once_with(os.getpid(), signal.SIGTERM)
        self.boot(state='ERROR')
        error = self.assertRaises(
            exception.InvalidConfiguration, self.restart, specs=[]
        )
        self.assertIn('quarantine_new_devices', str(error))

        shutil.rmtree(self.ledger().folder)
        self.reserve(FIRST)
        self.start(count=1, release=False)
        self.assertEqual({FIRST: 'dirty'}, self.states())
