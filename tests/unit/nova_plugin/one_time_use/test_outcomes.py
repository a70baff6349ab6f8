"""However a clean ends, the record says whether the data was erased."""

from unittest import mock

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import pci_reset
from nova_plugin.one_time_use.cleaning import service
from nova_plugin.one_time_use.store import ledger
from tests.unit.nova_plugin.one_time_use import drive_host
from tests.unit.nova_plugin.one_time_use.drive_host import FIRST
from tests.unit.nova_plugin.one_time_use.drive_host import raising


class Killed(BaseException):
    pass


class OutcomeTest(drive_host.DriveTestCase):
    def setUp(self):
        super().setUp()
        self.commission()
        self.use()

    def results(self):
        return [
            (entry.clean.result, entry.erased)
            for entry in self.ledger.history(self.record().id)
            if entry.clean
        ]

    def test_unfit_drive_whose_erase_failed_is_not_erased(self):
        self.eraser.before = raising(base.Unfit('Worn out.'))
        self.run_cleaner()
        self.assert_erasure(False, False)
        self.release()
        self.assert_erasure(False, False)

    def test_unfit_drive_whose_erase_succeeded_is_erased(self):
        self.eraser.after = raising(base.Unfit('Worn out.'))
        self.run_cleaner()
        self.assert_state('quarantined')
        self.assert_erasure(True, True)
        self.release()
        self.assert_erasure(True, True)

    def test_interrupted_clean_has_not_erased_it(self):
        self.eraser.after = raising(Killed())
        self.assertRaises(Killed, self.poll)
        self.eraser.after = lambda job: None
        self.run_cleaner()
        self.assertEqual(
            [('interrupted', False), ('succeeded', True)], self.results()
        )

    def test_erase_counts_though_a_later_reset_fails(self):
        self.start_cleaner(pci_reset.ResetCleaner(None))
        (self.machine.folder(FIRST) / 'reset').unlink()
        self.run_cleaner()
        self.assert_state('quarantined', 'no-reset')
        self.assert_erasure(True, True)

    def test_erase_does_not_count_if_another_drive_has_the_address(self):
        self.eraser.after = lambda job: self.machine.show_serial(FIRST, b'S2')
        self.poll()
        self.assert_erasure(False, False)

    def test_claim_that_is_undone_leaves_the_drive_erased_and_watched(self):
        self.run_cleaner()
        before = self.record()
        self.claim()
        self.store._undo_burn(before)
        self.assert_state('available', 'claim-failed')
        self.assert_erasure(True, True)
        self.assertEqual(before.baseline, self.record().baseline)

    def test_drive_that_was_unplugged_is_not_known_to_be_erased(self):
        self.eraser.after = raising(base.Unfit('Worn out.'))
        self.run_cleaner()
        self.machine.unplug(FIRST)
        self.drives.clear()
        self.scan()
        self.assert_erasure(True, True)

        self.plug(FIRST)
        self.scan()
        self.assert_erasure(False, False)

    def fail_to_record(self):
        full = mock.patch.object(
            ledger.Ledger, 'save', side_effect=ledger.LedgerError('Full.')
        )
        self.eraser.after = lambda job: full.start()
        self.addCleanup(full.stop)
        with self.assertLogs(service.__name__, 'ERROR'):
            self.assertRaises(ledger.LedgerError, self.poll)
        self.assertRaises(ledger.LedgerError, self.poll)
        full.stop()
        self.eraser.after = lambda job: None
        self.assert_state('cleaning')

    def test_outcome_waits_until_the_ledger_can_be_written(self):
        self.fail_to_record()
        self.run_cleaner()

        self.assertEqual([('succeeded', True)], self.results())
        self.assertEqual([FIRST], self.eraser.calls)
        self.assert_state('available')

    def test_outcome_that_waited_says_nothing_of_a_later_use(self):
        self.fail_to_record()
        self.save(self.record().held_by('another'))
        self.run_cleaner()

        self.assertEqual([('interrupted', False)], self.results())
        self.assert_state('in-use')
