import contextlib
import dataclasses
import pathlib
import sqlite3
import tempfile
import unittest
from unittest import mock

import hypothesis
from hypothesis import strategies
import tenacity

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import transitions
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State
from tests.unit.nova_plugin.one_time_use import ledger_faults

DEVICE = records.Device('0000:81:00.0', '1b36:0010', id='one')
FORMAT_1 = pathlib.Path(__file__).with_name('ledger-1.sql')


class LedgerTestCase(unittest.TestCase):
    def setUp(self):
        self.root = self.enterContext(tempfile.TemporaryDirectory(' ?#%20'))
        self.ledger = ledger.Ledger(self.root, 'host')
        self.ledger.create()
        self.file = self.ledger.folder / 'ledger.sqlite'

    def execute(self, script):
        with contextlib.closing(sqlite3.connect(self.file)) as db:
            db.executescript(script)


class LedgerTest(LedgerTestCase):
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

    def test_only_a_change_of_firmware_is_history_not_its_first_reading(self):
        counts = []
        for drive in (
            None,
            records.Drive('m', '1.0'),
            records.Drive('m', '2'),
        ):
            self.ledger.save(DEVICE.having(drive=drive))
            counts.append(len(self.ledger.history('one')))

        self.assertEqual([1, 1, 2], counts)

    def test_every_state_is_read_back(self):
        for event in (
            *(Event.CLAIMED, Event.VACATED, Event.CLEAN_STARTED),
            *(Event.CLEAN_ABANDONED, Event.RELEASED, Event.RETURNED),
            *(Event.CHECK_NEEDED, Event.RETIRED),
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

    def test_use_that_is_not_finished_is_not_pruned(self):
        self.ledger.save(DEVICE)
        self.ledger.save(DEVICE.after(Event.CLAIMED))
        self.assertEqual(2, self.ledger.count_unsent(Channel.AUDIT))
        for channel in Channel:
            self.ledger.mark_sent(channel, [1, 2])

        self.assertEqual(1, self.ledger.prune('9999'))

        (entry,) = self.ledger.history('one')
        self.assertEqual('in-use', entry.state)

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
            lambda: self.execute('DROP TABLE outbox'),
            lambda: self.execute('DELETE FROM stamp'),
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


class PassingFaultTest(LedgerTestCase):
    def setUp(self):
        super().setUp()
        self.ledger = ledger.Ledger(self.root, 'host', timeout=0.01)
        self.ledger.save(DEVICE)

    def assert_passes(self, fault, *calls):
        for call in calls:
            with self.assertRaises(ledger.LedgerError) as raised, fault():
                call()
            self.assertIs(ledger.LedgerError, type(raised.exception))
        self.ledger.check()
        self.assertEqual([DEVICE], self.ledger.devices())

    def claim(self):
        self.ledger.save(DEVICE.after(Event.CLAIMED))

    def lock(self):
        with self.ledger.lock(DEVICE.address):
            pass

    def test_too_many_open_files(self):
        self.assert_passes(
            ledger_faults.no_descriptors,
            *(self.ledger.devices, self.ledger.check, self.ledger.upgrade),
            *(self.claim, self.lock),
            lambda: self.ledger.history('one'),
            lambda: self.ledger.unsent(Channel.AUDIT),
            lambda: self.ledger.is_worked_on(DEVICE.address),
        )

    def test_no_room_on_the_disk(self):
        other = ledger.Ledger(self.root, 'other')
        self.assert_passes(ledger_faults.no_room, self.claim, other.create)
        self.assertEqual(
            [self.ledger.folder], list(self.ledger.folder.parent.iterdir())
        )

    def test_database_that_another_connection_has_locked(self):
        self.assert_passes(
            lambda: ledger_faults.locked(self.ledger),
            *(self.ledger.devices, self.ledger.check, self.claim),
        )

    def test_device_that_another_process_has_locked(self):
        other = ledger.Ledger(self.root, 'host')
        self.assert_passes(lambda: other.lock(DEVICE.address), self.lock)
        self.lock()

    def test_error_that_a_second_look_does_not_confirm(self):
        # SQLite reports one EIO of the disk in this way.
        corrupt = sqlite3.DatabaseError('database disk image is malformed')
        corrupt.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        for error in (corrupt, MemoryError(), ValueError('garbled')):
            self.assert_passes(
                lambda error=error: mock.patch.object(
                    serialization, 'load_device', side_effect=[error, DEVICE]
                ),
                self.ledger.check,
            )

    def test_lock_that_stays_taken_is_waited_for_once(self):
        self.ledger = ledger.Ledger(self.root, 'host', timeout=20)
        timeouts, stop = [], tenacity.stop_after_delay

        def without_waiting(timeout):
            timeouts.append(timeout)
            return stop(0)

        with ledger_faults.locked(self.ledger, 'IMMEDIATE'):
            self.enterContext(
                mock.patch.object(
                    tenacity, 'stop_after_delay', without_waiting
                )
            )
            for _ in range(2):
                self.assertRaises(ledger.LedgerError, self.claim)
                self.ledger.devices()
        self.ledger.save(DEVICE)
        self.claim()

        self.assertEqual([20, 20, 0.05, 20, 0.05, 20], timeouts)

    def test_damage_that_one_query_met_is_reported_until_it_is_repaired(self):
        whole = self.file.read_bytes()
        self.execute('DROP TABLE outbox')
        self.assertRaises(ledger.Unreadable, self.claim)
        self.assertRaises(ledger.Unreadable, self.ledger.devices)

        self.file.write_bytes(whole)

        self.assertEqual([DEVICE], self.ledger.devices())


class DamagedHistoryTest(LedgerTestCase):
    def test_damaged_entries_hide_no_other_and_block_no_channel(self):
        clean = records.CleanAttempt('then', 'now', records.Result.FAILED)
        damage = (
            "'{'",
            "'[]'",
            "CAST(x'ff' AS TEXT)",
            "json_set(record, '$.time', 'then')",
            "json_set(record, '$.id', NULL)",
            "json_set(record, '$.state', 'x')",
        )
        for number, record in enumerate(damage, 1):
            self.ledger.save(DEVICE, clean=clean)
            self.execute(
                f'UPDATE events SET record = {record} WHERE id = {number}'
            )
        self.ledger.save(DEVICE, clean=clean)

        self.ledger.check()
        with self.assertLogs(ledger.__name__, 'WARNING'):
            (whole,) = self.ledger.history('one')
        for channel in Channel:
            with self.assertLogs(ledger.__name__, 'ERROR'):
                self.assertEqual({7: whole}, self.ledger.unsent(channel, 2))
            with self.assertNoLogs(ledger.__name__):
                self.assertEqual({7: whole}, self.ledger.unsent(channel, 2))
        self.assertEqual((0, 1, 6), self.ledger.audit_progress())
        self.assertEqual(len(damage), self.ledger.prune('9999'))
        self.ledger.mark_sent(Channel.AUDIT, [7])
        self.assertEqual((7, 0, 6), self.ledger.audit_progress())
        self.ledger.audit_again(after=6)
        self.assertEqual((0, 1, 6), self.ledger.audit_progress())


class SnapshotTest(LedgerTestCase):
    def test_work_is_the_same_with_few_devices_and_with_many(self):
        def work(count):
            self.setUp()
            self.ledger.save(
                *(DEVICE.having(id=str(number)) for number in range(count))
            )
            self.ledger.devices()
            with (
                ledger_faults.counting_rows() as rows,
                ledger_faults.counting_parses() as parses,
            ):
                self.ledger.devices()
                self.ledger.unsent(Channel.CLEANS)
                parses.assert_not_called()
                self.ledger.save(self.ledger.device('0').after(Event.CLAIMED))
                self.assertEqual('in-use', self.ledger.devices()[0].state)
            return len(rows), parses.call_count

        self.assertEqual(work(2), work(50))

    def test_change_by_another_process_is_seen_and_only_it_is_parsed(self):
        self.ledger.save(DEVICE, DEVICE.having(id='two'))
        self.ledger.devices()
        ledger.Ledger(self.root, 'host').save(DEVICE.after(Event.CLAIMED))
        self.ledger.save(DEVICE.having(id='two', attempts=1))

        with ledger_faults.counting_parses() as parses:
            self.assertEqual('in-use', self.ledger.device('one').state)

        self.assertEqual(2, parses.call_count)

    def test_copy_that_is_restored_and_then_changed_as_often_is_seen(self):
        self.ledger.save(DEVICE)
        backup = self.file.read_bytes()
        self.ledger.save(DEVICE.having(attempts=1))
        self.ledger.devices()

        self.file.write_bytes(backup)
        ledger.Ledger(self.root, 'host').save(DEVICE.having(attempts=2))
        self.assertEqual(2, self.ledger.device('one').attempts)

        self.file.unlink()
        self.file.write_bytes(backup)
        self.assertEqual([DEVICE], self.ledger.devices())

    def test_change_by_hand_is_seen(self):
        self.ledger.save(DEVICE)
        self.ledger.devices()
        self.execute('DELETE FROM devices')
        self.assertEqual([], self.ledger.devices())
