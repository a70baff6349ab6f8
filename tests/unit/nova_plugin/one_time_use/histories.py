"""A real ledger, and devices with a history in it."""

import datetime
import tempfile
import unittest

from oslo_utils import timeutils

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.transitions import Event

SERVER = '9a648255-fcf0-4148-a61e-7fa9af657475'
PROJECT = '451449d63c104a92b4f0db59e5ff2cd5'


class HistoryTestCase(unittest.TestCase):
    """The clock stands still, until a test lets time pass."""

    def setUp(self):
        timeutils.set_time_override(datetime.datetime(2026, 12, 1, 9, 30))
        self.addCleanup(timeutils.clear_time_override)
        root = self.enterContext(tempfile.TemporaryDirectory())
        self.ledger = ledger.Ledger(root, 'compute1')
        self.ledger.create()

    def wait(self, seconds):
        timeutils.advance_time_seconds(seconds)

    def save(self, device, **options):
        self.ledger.save(device, **options)
        return self.ledger.device(device.id)

    def new_device(self, slot=0, **values):
        return self.save(
            records.Device(
                f'0000:81:{slot:02x}.0',
                '144d:a80a',
                **{'id': f'device-{slot}', **values},
            )
        )

    def claim(self, device):
        return self.save(
            device.after(Event.CLAIMED, instance_id=SERVER, project_id=PROJECT)
        )

    def use(self, device):
        device = self.claim(device)
        return self.save(device.queued(Event.VACATED, Reason.of(Code.USED)))

    def clean(self, device, succeeds=True, seconds=7):
        device = self.save(device.after(Event.CLEAN_STARTED))
        self.wait(seconds)
        if succeeds:
            result, method = records.Result.SUCCEEDED, 'nvme crypto-sanitize'
            ended = device.after(
                Event.CLEAN_SUCCEEDED,
                Reason.of(Code.CLEANED, method=method),
                erased=True,
                verified=True,
            )
        else:
            result, method = records.Result.FAILED, None
            ended = device.after(Event.CLEAN_FAILED)
        attempt = records.CleanAttempt(
            device.since, records.now(), result, method, 0 if method else None
        )
        return self.save(ended, clean=attempt)
