"""A clean drive that has been written to is dirty again."""

import types
from unittest import mock

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use import views
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import inspection
from nova_plugin.one_time_use.cleaners import nvme
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import device_store
from tests.unit.nova_plugin.one_time_use import drive_host
from tests.unit.nova_plugin.one_time_use.drive_host import FIRST
from tests.unit.nova_plugin.one_time_use.drive_host import HOUR
from tests.unit.nova_plugin.one_time_use.drive_host import SECOND


class CheckTestCase(drive_host.DriveTestCase):
    def mounted(self, address=FIRST):
        """Have the kernel refuse an exclusive open of a port's disk."""
        self.enterContext(
            mock.patch.object(
                sysfs.Function,
                'disks',
                lambda this: (
                    {'nvme0n1': None} if this.address == address else {}
                ),
            )
        )
        busy = base.Failed(Reason.of(Code.USED_BY_HOST, path='/dev/nvme0n1'))
        return mock.patch.object(users, 'exclusively', side_effect=busy)

    def entries(self):
        return self.ledger.history(self.record().id)


class RebootTest(CheckTestCase):
    def setUp(self):
        super().setUp()
        self.erased_drive()

    def test_no_claim_gets_the_drive_until_it_has_been_checked(self):
        self.reboot()
        self.assertRaises(device_store.Refused, self.claim)
        view = views.device(self.record())
        self.assertEqual(
            ('cleaning', 'awaiting-check'),
            (view['state'], view['reason_code']),
        )

        self.run_cleaner()

        self.assert_state('available', 'checked')
        self.assert_erasure(True, True)
        self.assertEqual([], self.eraser.calls)

    def test_cleaner_that_starts_first_leaves_no_entry_in_the_history(self):
        before = self.entries()
        self.reboot()
        self.run_cleaner()
        self.scan()
        self.run_cleaner()

        self.assert_state('available', 'cleaned')
        self.assertEqual(before, self.entries())

    def test_borrowed_drive_is_erased_whichever_service_starts_first(self):
        self.write()
        self.reboot()
        self.assertRaises(device_store.Refused, self.poll)
        self.assert_state('dirty', 'written')
        self.assert_erasure(False, False)
        self.scan()
        self.run_cleaner()

        self.write()
        self.reboot()
        self.scan()
        self.run_cleaner()

        self.assertEqual([FIRST, FIRST], self.eraser.calls)
        self.assert_state('available', 'cleaned')

    def test_counters_that_went_back_vouch_for_nothing(self):
        self.drive.change(write_commands=99)
        self.reboot()
        self.scan()
        self.run_cleaner()

        self.assertEqual([FIRST], self.eraser.calls)
        self.assertIn(
            'counters-went-back',
            [entry.reason.code for entry in self.entries() if entry.reason],
        )

    def test_drive_whose_counters_cannot_be_read_is_erased_in_the_end(self):
        self.reboot()
        self.scan()
        with mock.patch.object(
            inspection, 'read', side_effect=base.Failed('No answer.')
        ):
            self.poll()
            self.poll()
            self.assert_state('checking', 'check-failed')
            self.assertEqual([], self.eraser.calls)
            self.poll()
        self.assertEqual([FIRST], self.eraser.calls)

    def test_release_spares_the_check_and_a_later_one_still_compares(self):
        self.write()
        self.reboot()
        self.scan()
        self.release()
        self.scan()
        self.assert_state('available', 'released')

        self.run_cleaner()
        self.assertEqual([FIRST], self.eraser.calls)

    def test_drive_that_the_host_has_mounted_is_never_erased(self):
        self.write()
        self.reboot()
        self.scan()
        with self.mounted():
            self.run_cleaner()
        self.assertIn('The host is using', str(self.record().reason))
        self.assertFalse(self.record().is_new)

        self.assert_state('quarantined', 'written')
        self.assertEqual([], self.eraser.calls)

    def test_retired_drive_stays_retired_and_says_that_it_is_not_erased(self):
        self.save(self.record().retired('Old'))
        self.reboot()
        self.scan()
        self.run_cleaner()
        self.assert_erasure(True, True)

        self.write()
        self.clock += HOUR
        self.run_cleaner()

        self.assert_state('retired', 'written')
        self.assert_erasure(False, False)
        self.assertEqual([], self.eraser.calls)

    def test_release_from_retirement_does_not_spare_the_check(self):
        self.save(self.record().retired('Old'))
        self.reboot()
        self.scan()
        self.release()
        self.assert_state('checking')


class BaselineTest(CheckTestCase):
    def test_writes_of_every_cleaner_of_the_profile_are_in_it(self):
        self.start_cleaner(drive_host.Eraser(self))
        self.erased_drive()
        self.clock += HOUR
        self.run_cleaner()
        self.assertEqual([], self.eraser.calls)

    def test_marks_that_test_an_erase_are_in_it(self):
        options = {
            item.dest: item.default for item in nvme.NvmeCleaner.OPTIONS
        }
        self.start_cleaner(nvme.NvmeCleaner(types.SimpleNamespace(**options)))
        self.erased_drive()
        self.assertEqual(0, self.drive.dirty_bytes)
        self.reboot()
        self.scan()
        self.run_cleaner()
        self.assert_state('available', 'checked')

    def test_drive_without_one_is_not_withheld_and_gets_one(self):
        self.scan()
        self.release()
        self.reboot()
        self.scan()
        self.assert_state('available')

        self.run_cleaner()
        self.assert_erasure(False, False)
        self.write()
        self.clock += HOUR
        self.run_cleaner()
        self.assertEqual([FIRST], self.eraser.calls)

    def test_new_drive_that_is_written_to_is_left_alone(self):
        self.scan()
        self.run_cleaner()
        self.write()
        self.clock += HOUR
        self.run_cleaner()
        self.assert_state('quarantined', 'never-seen')

    def test_drive_on_vfio_is_rebound_only_while_it_is_withheld(self):
        self.tags['managed'] = 'false'
        self.put_on('vfio-pci')
        self.scan()
        self.run_cleaner()
        self.assertEqual([], self.bindings)

        self.release()
        self.run_cleaner()
        self.assertEqual(
            ['checking', 'returning', 'available'],
            [entry.state for entry in self.entries()[-3:]],
        )
        self.clock += HOUR
        self.run_cleaner()
        self.assertEqual(['nvme', 'vfio-pci'], self.bindings)

        self.write()
        self.reboot()
        self.scan()
        self.run_cleaner()
        self.assertEqual([FIRST], self.eraser.calls)
        self.assertEqual('vfio-pci', self.bindings[-1])

    def test_drive_on_vfio_that_does_not_answer_is_withheld_only_once(self):
        self.put_on('vfio-pci')
        self.scan()
        self.release()
        with mock.patch.object(
            inspection, 'read', side_effect=base.Failed('No answer.')
        ):
            self.run_cleaner()
            self.reboot()
            self.scan()
            self.run_cleaner()
        self.assert_state('available')
        self.assertEqual(['nvme', 'vfio-pci'], self.bindings)

    def test_other_drive_that_vfio_hid_is_neither_offered_nor_erased(self):
        for has_counters in (False, True):
            self.setUp()
            self.scan()
            self.release()
            if has_counters:
                self.run_cleaner()
            self.tags['managed'] = 'false'
            self.serials[FIRST] = 'S2'
            self.put_on('vfio-pci')
            self.reboot()
            self.scan()
            self.poll()

            self.assert_state('quarantined', 'wrong-serial')
            self.assertFalse(self.record().is_new)
            self.assertEqual([], self.eraser.calls)


class IdleTest(CheckTestCase):
    def setUp(self):
        super().setUp()
        self.erased_drive()

    def test_poll_reads_no_drive_and_no_sysfs_until_the_interval_passes(self):
        self.write()
        self.clock += HOUR - 1
        with mock.patch.object(sysfs, 'Function') as function:
            self.assertEqual([], self.cleaner.due())
        function.assert_not_called()

        self.clock += 1
        self.run_cleaner()
        self.assertEqual([FIRST], self.eraser.calls)

    def write_hourly(self, hours):
        for _ in range(hours):
            self.write()
            self.clock += HOUR
            self.run_cleaner()

    def test_counters_that_keep_moving_do_not_have_it_erased_for_ever(self):
        self.write_hourly(5)
        self.assertEqual([FIRST, FIRST], self.eraser.calls)
        self.assert_state('quarantined', 'keeps-being-written')
        self.assert_erasure(False, False)

    def test_count_of_writes_starts_again_after_a_use_or_a_request(self):
        for restart in (self.use, self.request_clean):
            self.write_hourly(2)
            restart()
            self.run_cleaner()
        self.write_hourly(2)
        self.assert_state('available', 'cleaned')

    def test_drive_that_a_server_has_is_not_touched(self):
        self.clock += HOUR
        (stale,) = self.cleaner.due()
        self.claim()
        with mock.patch.object(privileged, 'inspect') as inspect:
            self.cleaner.process(stale)
            self.run_cleaner()
        inspect.assert_not_called()

    def test_claim_during_a_check_keeps_the_drive_and_its_driver(self):
        read = inspection.read

        def claimed_meanwhile(job):
            self.claim()
            self.write()
            drive = read(job)
            self.put_on('vfio-pci')
            return drive

        self.clock += HOUR
        with mock.patch.object(inspection, 'read', claimed_meanwhile):
            self.run_cleaner()

        self.assert_state('in-use')
        self.assertEqual([], self.bindings)


class TwoPortsTest(CheckTestCase):
    def setUp(self):
        super().setUp()
        self.plug(SECOND)
        self.erased_drive()

    def test_erase_through_one_port_is_not_a_write_to_the_other(self):
        self.clock += HOUR
        self.run_cleaner()
        self.reboot()
        self.scan()
        self.run_cleaner()

        self.assertEqual([], self.eraser.calls)
        for address in (FIRST, SECOND):
            self.assert_state('available', address=address)

    def test_neither_port_returns_until_both_are_checked(self):
        self.reboot()
        self.scan()
        self.cleaner.process(self.record())
        self.assert_state('returning', 'port-not-clean')

    def test_write_has_both_erased(self):
        self.write()
        self.clock += HOUR
        self.run_cleaner()
        self.assertCountEqual([FIRST, SECOND], self.eraser.calls)

    def test_mount_through_one_port_keeps_the_other_from_being_erased(self):
        self.write()
        self.clock += HOUR
        with self.mounted(SECOND):
            self.run_cleaner()

        self.assertEqual([], self.eraser.calls)
        for address in (FIRST, SECOND):
            self.assert_state('quarantined', address=address)
