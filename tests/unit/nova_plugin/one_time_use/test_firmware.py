"""A drive does not return with firmware that a server chose."""

from unittest import mock

from nova_plugin.one_time_use import views
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import inspection
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.transitions import Event
from tests.unit.nova_plugin.one_time_use import drive_host
from tests.unit.nova_plugin.one_time_use.drive_host import FIRST
from tests.unit.nova_plugin.one_time_use.drive_host import raising

ORIGINAL = {'firmware': '1.0', 'slots': ['1.0']}
OTHER = {'firmware': '6.6', 'slots': ['6.6']}


class IdentityTest(drive_host.DriveTestCase):
    def shown(self):
        view = views.device(self.record())
        return view['model'], view['firmware'], view['wear_percent']

    def test_scan_gives_model_and_firmware_and_the_cleaner_adds_wear(self):
        self.scan()
        self.assertEqual(('Simulated drive', '1.0', None), self.shown())
        self.run_cleaner()
        self.assertEqual(('Simulated drive', '1.0', 3), self.shown())
        self.assert_state('quarantined', 'never-seen')

        self.release()
        self.use(percent_used=4)
        self.run_cleaner()
        entry = views.history_entry(self.ledger.history(self.record().id)[-1])
        self.assertEqual(
            ('1.0', 4), (entry['firmware'], entry['wear_percent'])
        )

    def test_garbled_values_change_nothing(self):
        self.commission()
        before = self.record()
        controller = self.machine.folder(FIRST) / 'nvme/nvme7'
        for text, state in (
            (b'(efault)', 'live'),
            (b'\xff\x1b[2J', 'live'),
            (b'9.9', 'resetting'),
        ):
            for name in ('model', 'firmware_rev'):
                (controller / name).write_bytes(text)
            (controller / 'state').write_text(state)
            self.scan()
            self.assertEqual(before, self.record())


class FirmwareTest(drive_host.DriveTestCase):
    def assert_distrusted(self, text):
        self.assert_state('quarantined', 'firmware-changed')
        self.assertIn(text, str(self.record().reason))

    def test_each_kind_of_change_on_the_first_use_is_erased_and_named(self):
        for changes, text in (
            (OTHER, 'ran revision 1.0, and now runs 6.6.'),
            (
                {'slots': ['1.0', '0.9', '6.6']},
                'Slot 3 was empty, and now has revision 6.6.',
            ),
            (
                {'slots': ['1.0', '6.6']},
                'Slot 2 had revision 0.9, and now has 6.6.',
            ),
            ({'next_slot': 2}, 'ran revision 1.0, and will run 0.9 from slot'),
        ):
            with self.subTest(text):
                self.setUp()
                self.drive.change(slots=['1.0', '0.9'])
                self.commission()
                self.use(**changes)
                self.run_cleaner()

                self.assertEqual([FIRST], self.eraser.calls)
                self.assert_distrusted(text)
                self.assert_erasure(True, False)
                entry = self.ledger.history(self.record().id)[-1]
                self.assertEqual('quarantined', entry.clean.result)

    def test_change_is_seen_though_no_cleaner_ran_before_the_first_use(self):
        for changes in (OTHER, {'slots': ['1.0', '6.6'], 'next_slot': 2}):
            self.setUp()
            self.scan()
            self.release()
            self.use(**changes)
            self.scan()
            self.run_cleaner()
            self.assert_distrusted('6.6')

    def test_evidence_outlasts_scans_a_restart_and_a_retry(self):
        self.commission()
        self.use(**OTHER)
        self.eraser.before = raising(base.Failed('Busy.'))
        self.poll()
        self.assert_state('dirty', 'clean-failed')

        # The server has staged the original, which the next reset starts.
        self.drive.change(**ORIGINAL)
        self.reboot()
        self.scan()
        self.eraser.before = lambda job: None
        self.run_cleaner()

        self.assert_distrusted('now runs 6.6')

    def test_failed_erase_is_named_beside_the_change(self):
        self.commission()
        self.use(**OTHER)
        self.eraser.before = raising(base.Failed('Busy.'))
        self.run_cleaner()

        self.assert_distrusted('now runs 6.6. Clean 3 of 3 failed. Busy.')
        self.assert_erasure(False, False)

    def test_drive_does_not_return_while_its_slots_cannot_be_compared(self):
        self.commission()
        self.use()
        silent = base.Failed('No answer.')
        with mock.patch.object(inspection, 'read', side_effect=silent):
            self.poll()
        self.assert_state('dirty', 'clean-failed')
        self.assertIn('could not be compared', str(self.record().reason))

        self.run_cleaner()
        self.assert_state('available')

    def test_clean_returns_it_only_once_the_firmware_is_put_back(self):
        self.commission()
        self.use(**OTHER)
        self.run_cleaner()

        self.request_clean()
        self.run_cleaner()
        self.assert_distrusted('now runs 6.6')

        self.drive.change(**ORIGINAL)
        self.request_clean()
        self.run_cleaner()
        self.assert_state('available')
        self.assert_erasure(True, True)

    def test_release_accepts_only_a_change_that_the_record_has_named(self):
        self.commission()
        self.use(**OTHER)
        self.scan()

        self.release()
        self.assert_distrusted('now runs 6.6')

        self.release()
        self.use()
        self.run_cleaner()
        self.assert_state('available')

    def test_reserved_zero_does_not_accept_a_change(self):
        for changes, look in (
            (OTHER, 'scan'),
            ({'slots': ['1.0', '6.6']}, 'run_cleaner'),
        ):
            self.setUp()
            self.commission()
            self.use(**changes)
            reason = Reason.of(Code.UNRESERVED)
            self.save(self.record().after(Event.UNRESERVED, reason))
            getattr(self, look)()
            self.assert_distrusted('6.6')

    def test_retired_drive_still_shows_the_change(self):
        self.commission()
        self.use(**OTHER)
        self.save(self.record().retired('Old'))
        self.run_cleaner()

        self.assert_state('retired')
        self.assertIn('runs 6.6. Retired: Old', str(self.record().reason))
        self.assert_erasure(True, False)

    def test_operators_update_just_before_a_claim_is_not_the_servers(self):
        self.erased_drive()
        self.drive.change(**OTHER)
        self.use()
        self.run_cleaner()
        self.assert_state('available')

    def test_operators_update_that_the_kernel_does_not_show_is_accepted(self):
        self.erased_drive()
        self.drive.change(**OTHER)
        shown = self.machine.folder(FIRST) / 'nvme/nvme7/firmware_rev'
        shown.write_text('1.0')
        self.cleaner.check_idle_drives()
        self.scan()
        self.assertEqual('6.6', self.record().drive.firmware)

        self.use()
        self.run_cleaner()
        self.assert_state('available')

    def test_operators_staged_image_may_start_in_the_guest(self):
        self.erased_drive()
        self.drive.change(slots=['1.0', '2.0'], next_slot=2)
        self.clock += drive_host.HOUR
        self.run_cleaner()

        self.use(firmware='2.0', active_slot=2, next_slot=0)
        self.run_cleaner()
        self.assert_state('available')

    def test_operators_update_is_accepted_by_a_clean_or_over_a_reboot(self):
        self.erased_drive()
        self.drive.change(**OTHER)
        self.request_clean()
        self.run_cleaner()
        self.assert_state('available')

        self.drive.change(**ORIGINAL)
        self.reboot()
        self.scan()
        self.run_cleaner()
        self.assert_state('available', 'checked')

    def test_change_by_whoever_borrowed_the_drive_is_quarantined(self):
        self.erased_drive()
        self.drive.change(**OTHER)
        self.write()
        self.reboot()
        self.scan()
        self.run_cleaner()
        self.assert_distrusted('now runs 6.6')
