"""Reading a drive's model, firmware, wear and write counters."""

import time
import unittest
from unittest import mock

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import inspection
from tests import machines
from tests.unit.nova_plugin.one_time_use import drives

ADDRESS = '0000:81:00.0'


class InspectionTest(unittest.TestCase):
    def setUp(self):
        self.machine = machines.Machine(self)
        self.machine.plug(ADDRESS, '1b36:0010', 'S1')
        self.drive = drives.Drive(self, self.machine, ADDRESS)

    def inspect(self, serial='S1'):
        device = records.Device(ADDRESS, '1b36:0010', serial, id='one')
        job = base.Job(device, 'host', time.monotonic() + 600)
        return inspection.inspect(job)

    def test_firmware_that_waits_for_a_reset_is_seen(self):
        self.assertEqual(
            records.Drive('Simulated drive', '1.0', ('1.0',), 1, 3, 100, 10),
            self.inspect(),
        )
        self.drive.change(slots=['1.0', '', '6.6'], next_slot=3)
        found = self.inspect()
        self.assertEqual(
            ('1.0', ('1.0', '', '6.6'), 3),
            (found.firmware, found.firmware_slots, found.next_slot),
        )

    def test_only_a_write_moves_the_counters(self):
        before = self.inspect()
        self.assertEqual(before, self.inspect())
        self.drive.write()
        self.assertLess(before.write_commands, self.inspect().write_commands)

    def test_without_nvme_cli_the_kernel_gives_model_and_firmware(self):
        with mock.patch.object(base, 'PATH', str(self.machine.dev)):
            self.assertEqual(
                records.Drive('Simulated drive', '1.0'), self.inspect()
            )

    def test_another_drive_is_never_taken_for_the_ledgers(self):
        for path in (base.PATH, str(self.machine.dev)):
            with (
                mock.patch.object(base, 'PATH', path),
                self.assertRaisesRegex(base.Unfit, 'serial is S1'),
            ):
                self.inspect('S2')
