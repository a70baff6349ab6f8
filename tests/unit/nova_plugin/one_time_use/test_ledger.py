import contextlib
import dataclasses
import pathlib
import sqlite3
import tempfile
import unittest

import hypothesis
from hypothesis import strategies

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import transitions
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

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
    @hypothesis.given(strategies.text(), strategies.sampled_from(Code))
    def test_what_was_saved_is_read_back(self, text, code):
        cause = Reason.of(code, text=text, profiles=[text, 'gpus'], status=3)
        device = DEVICE.after(
            Event.DOUBTED,
            Reason.of(Code.CLEAN_FAILED, cause=cause),
            serial=text,
            doubt=records.Doubt.NEW,
            confirmed=records.Reservation(text, text, 3),
        )
        self.ledger.save(device)
        self.assertEqual([device], ledger.Ledger(self.root, 'host').devices())
        self.assertEqual(device.reason, self.ledger.history('one')[-1].reason)

    def test_every_state_is_read_back(self):
        for event in (
            *(Event.CLAIMED, Event.VACATED, Event.CLEAN_STARTED),
            *(Event.CLEAN_ABANDONED, Event.RELEASED, Event.RETURNED),
            Event.RETIRED,
        ):
            (device,) = self.ledger.devices() or [DEVICE]
            self.ledger.save(changed := device.after(event))
            self.assertEqual([changed], self.ledger.devices())
        self.assertCountEqual(
            State, [entry.state for entry in self.ledger.history('one')]
        )

    def test_state_that_no_event_led_to_is_not_stored(self):
        self.ledger.save(DEVICE.after(Event.CLAIMED))
        in_use = self.ledger.device('one')
        for device in (
            dataclasses.replace(in_use, state=State.AVAILABLE),
            dataclasses.replace(
                in_use.after(Event.VACATED), state=State.AVAILABLE
            ),
            dataclasses.replace(DEVICE, id='two', state=State.DIRTY),
            # These were read before the claim.
            DEVICE,
            DEVICE.after(Event.MOVED),
        ):
            with self.assertRaises(transitions.IllegalTransition):
                self.ledger.save(device)
        self.assertEqual([in_use], self.ledger.devices())

    def test_codes_are_stored_and_sentences_are_not(self):
        reason = Reason.of(Code.WORN_OUT, percent=95, limit=90)
        self.ledger.save(DEVICE.after(Event.DOUBTED, reason))

        stored = self.file.read_bytes()

        self.assertIn('endurance', str(self.ledger.device('one').reason))
        self.assertNotIn(b'endurance', stored)
        self.assertEqual(2, stored.count(b'"reason_code": "worn-out"'))

    def test_each_service_has_its_own(self):
        self.assertFalse(ledger.Ledger(self.root, 'another').exists())

    def test_history_has_each_change_and_each_clean_is_unsent_once(self):
        clean = records.CleanAttempt('then', 'now', records.Result.FAILED)
        self.ledger.save(DEVICE)
        self.ledger.save(DEVICE.after(Event.CLEAN_REQUESTED))
        dirty = self.ledger.device('one')
        self.ledger.save(dirty.having(provider='provider'))
        self.ledger.save(dirty, clean=clean)

        self.assertEqual(
            [('available', None), ('dirty', None), ('dirty', clean)],
            [
                (entry.state, entry.clean)
                for entry in self.ledger.history('one')
            ],
        )
        (number,) = self.ledger.unsent(Channel.CLEANS)
        self.ledger.mark_sent(Channel.CLEANS, [number])
        self.assertEqual({}, self.ledger.unsent(Channel.CLEANS))
        for channel in (Channel.AUDIT, Channel.UPDATES):
            self.assertEqual(
                self.ledger.history('one'),
                list(self.ledger.unsent(channel).values()),
            )

    def test_old_history_is_pruned_only_once_every_channel_has_sent_it(self):
        self.ledger.save(DEVICE)
        self.ledger.mark_sent(Channel.AUDIT, [1])
        self.assertEqual(0, self.ledger.prune('9999'))
        self.ledger.mark_sent(Channel.UPDATES, [1])
        self.assertEqual(0, self.ledger.prune('2000'))

        self.assertEqual(1, self.ledger.prune('9999'))

        self.assertEqual([], self.ledger.history('one'))
        self.ledger.save(DEVICE.after(Event.CLAIMED))
        self.assertEqual([2], list(self.ledger.unsent(Channel.AUDIT)))

    def test_devices_are_saved_all_or_none(self):
        broken = DEVICE.having(id='two', serial=object())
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
            lambda: self.execute('PRAGMA user_version = 3'),
            lambda: self.execute('DROP TABLE devices'),
            lambda: self.execute("UPDATE devices SET record = '{'"),
            lambda: self.execute("UPDATE devices SET record = '[]'"),
            lambda: self.execute("UPDATE devices SET record = 'null'"),
            lambda: self.execute(
                f"UPDATE devices SET record = '{'[' * 9999}'"
            ),
            lambda: self.execute(
                'UPDATE devices '
                "SET record = json_set(record, '$.reason_code', 1)"
            ),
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
        self.ledger.upgrade()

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
        (event,) = self.ledger.unsent(Channel.CLEANS).values()
        self.assertEqual([event], self.ledger.history(device.id))
        self.assertEqual('failed', event.clean.result)
