import tempfile
import unittest

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.tracker import unsupported
from nova_plugin.one_time_use.transitions import Event

DEVICE = records.Device('0000:81:00.0', '1b36:0010', id='one')


class ReleaseWithoutTheFlagTest(unittest.TestCase):
    def setUp(self):
        root = self.enterContext(tempfile.TemporaryDirectory())
        self.ledger = ledger.Ledger(root, 'host')

    def problems(self, **spec):
        return ' '.join(unsupported.problems([spec], self.ledger))

    def test_flag_is_refused_unless_it_is_false(self):
        for value in (True, 'yes', 'ture'):
            self.assertIn('Nova 2025.2', self.problems(one_time_use=value))
        self.assertEqual('', self.problems(one_time_use='no'))
        self.assertEqual('', self.problems(vendor_id='1b36'))

    def test_used_device_of_a_later_release_is_never_offered(self):
        self.ledger.create()
        self.ledger.save(DEVICE)
        self.assertEqual('', self.problems(vendor_id='1b36'))

        self.ledger.save(DEVICE.after(Event.CLAIMED))

        for spec in ({'vendor_id': '1B36'}, {'address': '*:99:*.*'}):
            self.assertIn('0000:81:00.0 (in-use)', self.problems(**spec))
        self.assertEqual('', self.problems(vendor_id='8086'))

    def test_ledger_that_cannot_be_read_is_refused(self):
        self.ledger.folder.mkdir()
        self.assertIn('is not known', self.problems(vendor_id='8086'))
