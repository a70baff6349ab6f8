"""What the cleaner's loop survives, and what stops it."""

import unittest
from unittest import mock

from oslo_context import context as oslo_context

from nova_plugin.one_time_use import notifier
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning import loop
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import service
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.transitions import Event

DEVICE = records.Device('0000:81:00.0', '1b36:0010', id='one')


class LoopTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(mock.patch.object(privileged, 'check_running'))
        self.service = mock.Mock(spec=service.CleaningService)
        self.notify = mock.Mock()
        self.loop = loop.Loop(self.service, self.notify, workers=1)

    def poll(self, times):
        stop = mock.Mock(**{'is_set.side_effect': [False] * times + [True]})
        self.loop.run(0, stop)

    def test_passing_fault_of_the_ledger_is_logged_once_an_outage(self):
        fault = ledger.LedgerError('Too many open files')
        self.service.due.side_effect = [fault, fault, [], fault]

        with self.assertLogs(loop.__name__) as log:
            self.poll(4)

        self.assertEqual(
            ['Cleaning has to wait: Too many open files'] * 2,
            [record.getMessage() for record in log.records],
        )

    def test_damaged_ledger_stops_it(self):
        self.service.due.side_effect = ledger.Unreadable
        self.assertRaises(ledger.Unreadable, self.poll, 1)

    def test_each_poll_has_a_request_id_of_its_own(self):
        ids = set()

        def due():
            ids.add(oslo_context.get_current().request_id)
            return []

        self.service.due = due
        self.poll(3)
        self.assertEqual(3, len(ids))

    def test_retired_device_is_finished_only_after_its_clean(self):
        dirty = DEVICE.after(Event.CLAIMED).after(Event.VACATED).retired('Old')
        cleaned = dirty.after(Event.CLEAN_STARTED).after(Event.CLEAN_SUCCEEDED)
        self.assertFalse(loop.Report(dirty, '').is_finished)
        self.assertTrue(loop.Report(cleaned, '').is_finished)

    def test_once_reports_its_cleans_while_the_message_queue_is_down(self):
        self.service.due.return_value = [DEVICE]
        self.service.process.return_value = DEVICE
        self.service.skipped.return_value = []
        self.notify.side_effect = notifier.NotSent('It is down.')

        with self.assertLogs(loop.__name__) as log:
            self.assertEqual([loop.Report(DEVICE, '')], self.loop.run_once())

        self.assertIn('It is down.', log.output[0])
