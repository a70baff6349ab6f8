import contextlib
import pathlib
import sqlite3
import tempfile
import unittest

import hypothesis
from hypothesis import strategies as st

from nova_plugin.one_time_use import ledger
from nova_plugin.one_time_use import records

DEVICE = records.Device('0000:81:00.0', '1b36:0010', id='one')
FORMAT_1 = pathlib.Path(__file__).with_name('ledger-1.sql')


class LedgerTest(unittest.TestCase):
    def setUp(self):
        self.root = self.enterContext(tempfile.TemporaryDirectory(' ?#%20'))
        self.ledger = ledger.Ledger(self.root, 'host')
        self.ledger.create()
        self.file = self.ledger.folder / 'ledger.sqlite'

    def execute(self, script):
        with contextlib.closing(sqlite3.connect(self.file)) as db:
            db.executescript(script)

    @hypothesis.settings(max_examples=20)
    @hypothesis.given(st.text(), st.sampled_from(records.State))
    def test_what_was_saved_is_read_back(self, text, state):
        device = DEVICE.becomes(state, text, serial=text).having(
            confirmed=records.Reservation(text, text, 3)
        )
        self.ledger.save(device)
        self.assertEqual([device], ledger.Ledger(self.root, 'host').devices())

    def test_each_service_has_its_own(self):
        self.assertFalse(ledger.Ledger(self.root, 'another').exists())

    def test_history_has_the_news_and_each_clean_is_unsent_once(self):
        clean = records.Clean('then', 'now', records.Result.FAILED)
        dirty = DEVICE.queued('Used')
        for device in (DEVICE, dirty, dirty.having(provider='p')):
            self.ledger.save(device)
        self.ledger.save(dirty, clean=clean)

        self.assertEqual(
            [('available', None), ('dirty', None), ('dirty', clean)],
            [(x.state, x.clean) for x in self.ledger.history('one')],
        )
        (number,) = self.ledger.unsent()
        self.ledger.mark_sent(number)
        self.assertEqual({}, self.ledger.unsent())

    def test_devices_are_saved_all_or_none(self):
        broken = DEVICE.having(id='two', reason=object())
        with self.assertRaises(ledger.LedgerError):
            self.ledger.save(DEVICE, broken)
        self.assertEqual([], self.ledger.devices())

    def test_damage_of_any_kind_is_never_taken_for_an_empty_ledger(self):
        self.ledger.save(DEVICE)
        whole = self.file.read_bytes()
        for damage in (
            self.file.unlink,
            lambda: self.file.write_bytes(b''),
            lambda: self.file.write_bytes(whole[: len(whole) // 2]),
            lambda: self.file.write_text('devices: []'),
            lambda: self.execute('PRAGMA user_version = 2'),
            lambda: self.execute('DROP TABLE devices'),
            lambda: self.execute("UPDATE devices SET record = '{'"),
            lambda: self.execute("UPDATE devices SET record = '[]'"),
            lambda: self.execute(
                "UPDATE devices SET record = replace(record, 'avail', 'x')"
            ),
        ):
            self.file.write_bytes(whole)
            self.ledger.check()
            damage()
            self.assertTrue(self.ledger.exists())
            with self.assertRaisesRegex(ledger.Unreadable, 'one_time_use'):
                self.ledger.check()

    def test_format_1_opens_whole(self):
        self.file.unlink()
        self.execute(FORMAT_1.read_text())

        (device,) = self.ledger.devices()
        self.assertEqual(
            ('0000:81:00.0', 'S1', 'dirty', 'server', 1, True),
            (
                *(device.address, device.serial, device.state),
                *(device.instance_id, device.attempts, device.to_clean),
            ),
        )
        self.assertEqual(
            records.Reservation('provider', 'CUSTOM_NVME', 7), device.confirmed
        )
        (event,) = self.ledger.unsent().values()
        self.assertEqual([event], self.ledger.history(device.id))
        self.assertEqual('failed', event.clean.result)
