"""What the audit trail says of each use, given a drive's history."""

import datetime
import json
import pathlib
import sqlite3
import tempfile
import unittest

from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import rows
from nova_plugin.one_time_use.audit import sender
from nova_plugin.one_time_use.audit import uses
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.transitions import Event
from tests.unit.nova_plugin.one_time_use.audit import histories
from tests.unit.nova_plugin.one_time_use.audit.histories import derive
from tests.unit.nova_plugin.one_time_use.audit.histories import Record

RELEASED_LEDGER = pathlib.Path(__file__).parents[1] / 'released/ledger.sql'
HOUR = datetime.timedelta(hours=1)


def outcomes(*records):
    return [(use.server, use.outcome) for use in derive(*records)]


def shown(use):
    return rows.view(json.loads(rows.of(use)['record']))


def in_format_1(record):
    for event in record.events:
        event['events'] = []
    return record


def moved(record, host='compute2', **facts):
    """Return the record that the same drive gets in another ledger."""
    return Record(host, record.leave().time + HOUR, **facts)


class OneRecordTest(unittest.TestCase):
    def assert_outcomes(self, expected, record):
        self.assertEqual(expected, outcomes(record))
        self.assertEqual(expected, outcomes(in_format_1(record)))

    def test_use_goes_from_in_use_through_waiting_and_failed_to_erased(self):
        record = Record().claim('a')
        self.assertEqual([('a', 'in-use')], outcomes(record))
        self.assertEqual([('a', 'waiting')], outcomes(record.vacate()))
        self.assertEqual([('a', 'failed')], outcomes(record.fail()))
        (use,) = derive(record.erase())
        self.assertLessEqual(
            {
                'project_id': 'project',
                'started_at': '2020-01-01T00:02:00Z',
                'ended_at': '2020-01-01T00:03:00Z',
                'outcome': 'erased',
                'outcome_at': '2020-01-01T00:07:00Z',
                'verified': True,
                'method': 'nvme crypto-sanitize',
                'uncovered_bytes': 17,
                'reused_at': None,
            }.items(),
            shown(use).items(),
        )

    def test_clean_of_an_unused_device_is_no_use(self):
        self.assert_outcomes([], Record().erase())

    def test_claim_that_was_taken_back_is_no_use(self):
        for event in (Event.CLAIM_RETRIED, Event.CLAIM_FAILED):
            record = Record().use('a').release().claim('b').undo(event)
            self.assertIsNone(derive(record)[0].reused_at)
            self.assert_outcomes(
                [('a', 'erased'), ('b', 'in-use')], record.erase().claim('b')
            )

    def test_failed_claim_of_a_device_that_was_retired_meanwhile(self):
        self.assertEqual([], outcomes(Record().claim('a').retire().undo()))

    def test_project_and_serial_that_are_learnt_later_are_shown(self):
        record = Record(serial=None).found('a')
        record.save(record.device.having(project_id='late'))
        (use,) = derive(record.vacate().erase(serial='S9'))
        self.assertEqual(('late', 'S9'), (use.project, use.serial))

    def test_allocation_is_not_blamed_on_the_last_server(self):
        record = Record().use('a').erase()
        record.after(Event.FOUND_IN_USE, Code.ALLOCATED)
        self.assertEqual([('a', 'erased'), (None, 'in-use')], outcomes(record))
        self.assertIsNone(derive(record)[1].project)
        self.assert_outcomes(
            [('a', 'erased'), ('b', 'in-use')], record.found('b')
        )

    def test_erase_after_another_server_does_not_count(self):
        for record, outcome in (
            (Record().claim('a').found('b'), 'reused'),
            (Record().use('a').found('b'), 'reused'),
            (Record().use('a').fail().found('b'), 'reused'),
            (Record().use('a').release().claim('b'), 'released'),
            (Record().use('a').reset().claim('b'), 'reset'),
        ):
            first, second = derive(record.vacate().erase())
            self.assertEqual(second.first.time, first.reused_at)
            self.assertFalse(shown(first)['verified'])
            self.assert_outcomes([('a', outcome), ('b', 'erased')], record)

    def test_release_names_the_operator_and_the_reason(self):
        record = Record().use('a').fail().release('Shredded')
        self.assertLessEqual(
            {
                'outcome': 'released',
                'released_by': 'admin',
                'reason': 'Released: Shredded',
                'method': None,
            }.items(),
            shown(*derive(record)).items(),
        )

    def test_erase_after_a_release_and_before_any_server_counts(self):
        record = Record().use('a').release().erase()
        self.assertEqual('admin', shown(*derive(record))['released_by'])
        self.assert_outcomes([('a', 'erased')], record)

    def test_reserved_0_is_a_release(self):
        record = Record().use('a').after(Event.UNRESERVED, Code.UNRESERVED)
        self.assert_outcomes([('a', 'released')], record)

    def test_drive_that_is_erased_and_then_quarantined_is_erased(self):
        for erased, outcome in ((True, 'erased'), (False, 'failed')):
            record = Record().use('a')
            record.clean(
                *(Event.CLEAN_ABANDONED, 'quarantined', Code.WORN_OUT),
                erased=erased,
            )
            self.assertEqual([('a', outcome)], outcomes(record))
            self.assertEqual('worn-out', shown(*derive(record))['reason_code'])
        self.assert_outcomes([('a', 'released')], record.release())

    def test_erase_by_firmware_that_the_server_changed_has_failed(self):
        for record in (Record().claim('a'), Record().claim('a').retire()):
            record.vacate().clean(
                *(Event.CLEAN_ABANDONED, 'quarantined', Code.FIRMWARE_CHANGED),
                erased=True,
            )
            self.assertEqual([('a', 'failed')], outcomes(record))

    def test_clean_that_will_be_tried_again_has_erased_nothing_yet(self):
        record = Record().use('a')
        record.clean(Event.CLEAN_FAILED, 'failed', Code.OS_ERROR, erased=True)
        self.assertEqual([('a', 'failed')], outcomes(record))

    def test_what_follows_an_erase_does_not_undo_it(self):
        record = Record().use('a').erase()
        record.after(Event.MAY_BE_USED).fail().release()
        self.assert_outcomes([('a', 'erased')], record)

    def test_interrupted_clean_settles_nothing(self):
        record = Record().use('a')
        record.clean(Event.CLEAN_FAILED, 'interrupted', Code.INTERRUPTED)
        self.assert_outcomes([('a', 'waiting')], record)

    def test_drive_that_was_only_reset_waits_again(self):
        record = Record().use('a').reset()
        record.after(Event.MAY_BE_USED, Code.ONLY_RESET)
        self.assertEqual([('a', 'waiting')], outcomes(record))

    def test_retirement_is_no_outcome(self):
        record = Record().claim('a').retire()
        self.assertEqual([('a', 'in-use')], outcomes(record))
        self.assertEqual([('a', 'erased')], outcomes(record.vacate().erase()))
        record = Record().use('a').after(Event.DOUBTED).retire()
        self.assertEqual([('a', 'waiting')], outcomes(record))

    def test_displaced_device_that_is_put_back_is_one_use(self):
        record = Record().claim('a').after(Event.DISPLACED, displaced=True)
        self.assertEqual([('a', 'waiting')], outcomes(record))
        (use,) = derive(record.found('a'))
        self.assertEqual(('project', None), (use.project, use.ended_at))

    def test_one_server_can_have_two_uses(self):
        self.assert_outcomes(
            [('a', 'erased'), ('a', 'in-use')],
            Record().use('a').erase().claim('a'),
        )

    def test_use_whose_claim_has_not_arrived_is_still_listed(self):
        record = Record().use('a').release().claim('b')
        record.events.pop()
        self.assertEqual(
            [('a', 'released'), ('b', 'erased')],
            outcomes(record.vacate().erase()),
        )

    def test_unknown_states_events_and_results_are_not_an_erase(self):
        record = Record().use('a').fail()
        record.events[-1] |= {
            'state': 'frozen',
            'events': ['froze'],
            'reason_code': 'cold',
            'clean': {'result': 'postponed'},
        }
        self.assertEqual([('a', 'failed')], outcomes(record))
        self.assertEqual('cold', shown(*derive(record))['reason'])

    def test_clock_that_steps_back_changes_no_outcome(self):
        record = Record().use('a').release().wait(days=-1).claim('b')
        record.wait(days=-1).vacate().erase()
        first, second = uses.derive([entries.in_order(record.entries())])
        self.assertEqual(
            ['released', 'erased'], [first.outcome, second.outcome]
        )
        self.assertEqual(second.first.time, second.ended_at)

    def test_restored_ledger_repeats_numbers_but_no_use(self):
        record = Record().claim('a')
        backup = record.device, record.number
        record.vacate().erase().claim('b')
        record.device, record.number = backup
        record.after(Event.DOUBTED, Code.LEDGER_RESTORED).erase()
        derived = uses.derive([entries.in_order(record.entries())])
        self.assertEqual(
            [('a', 'erased'), ('b', 'erased')],
            [(use.server, use.outcome) for use in derived],
        )


class SeveralRecordsTest(unittest.TestCase):
    def test_erase_on_the_next_host_counts(self):
        for old in (Record().use('a'), Record().claim('a')):
            new = moved(old)
            self.assertEqual([('a', 'waiting')], outcomes(old, new))
            (use,) = derive(new.erase(), old)
            self.assertEqual(
                ['compute1', 'erased', 'compute2'],
                [shown(use)[k] for k in ('host', 'outcome', 'outcome_host')],
            )

    def test_next_hosts_server_comes_before_a_later_erase(self):
        old = Record().use('a')
        new = moved(old).use('b')
        old.wait(days=1).after(Event.DOUBTED, Code.WAS_AWAY)
        old.is_present, new.is_present = True, False
        self.assertEqual(
            [('a', 'reused'), ('b', 'erased')], outcomes(old.erase(), new)
        )

    def test_drive_that_was_borrowed_while_its_host_was_off(self):
        home = Record().use('a').release()
        away = moved(home).use('b')
        home.wait(days=1).after(Event.FOUND_WRITTEN, Code.WRITTEN).erase()
        home.is_present, away.is_present = True, False
        self.assertEqual(
            [('a', 'released'), ('b', 'erased')], outcomes(home, away)
        )

    def test_old_host_may_hear_of_the_end_later(self):
        old = Record().claim('a')
        new = moved(old).erase().claim('b')
        old.wait(days=1).vacate().release('It is gone')
        self.assertEqual(
            [('a', 'erased'), ('b', 'in-use')], outcomes(old, new)
        )

    def test_lost_ledger_does_not_double_a_running_use(self):
        old = Record().claim('a')
        new = moved(old, 'compute1', holder='a')
        self.assertEqual([('a', 'in-use')], outcomes(new, old))
        (use,) = derive(new.vacate().erase(), old)
        self.assertEqual(
            ('erased', 'project', old.time),
            (use.outcome, use.project, use.first.time),
        )

    def test_one_ports_erase_is_not_the_others(self):
        first, second = Record().use('a'), Record().use('a')
        self.assertEqual(
            [('a', 'erased'), ('a', 'waiting')],
            outcomes(first.erase(), second),
        )

    def test_drive_with_the_same_serial_erases_nothing_here(self):
        here = Record()
        twin = moved(here)
        here.wait(hours=2).use('a')
        twin.wait(days=1).use('b').erase()
        self.assertEqual(
            [('a', 'waiting'), ('b', 'erased')], outcomes(here, twin)
        )

    def test_later_drive_with_the_same_serial_erases_nothing_here(self):
        for here, outcome in (
            (Record().claim('a'), 'in-use'),
            (Record().use('a').fail(), 'failed'),
        ):
            twin = Record('compute2', here.time + HOUR).erase()
            self.assertEqual([('a', outcome)], outcomes(here, twin))

    def test_serial_that_two_drives_have_had_at_once_is_not_followed(self):
        old = Record().use('a')
        first, second = moved(old), moved(old, 'compute3').wait(days=1)
        self.assertEqual(
            [('a', 'waiting')], outcomes(old, first, second.erase())
        )
        self.assertEqual(
            [('a', 'waiting')], outcomes(old, first.leave(), second)
        )

    def test_drives_with_one_serial_are_followed_in_their_slots(self):
        slots = {'a': '0000:81:00.0', 'b': '0000:82:00.0'}
        old = [Record(address=at).use(name) for name, at in slots.items()]
        new = [moved(one, one.host, address=one.device.address) for one in old]
        new[1].erase()
        self.assertEqual(
            [('a', 'waiting'), ('b', 'erased')], outcomes(*old, *new)
        )


class ReleasedLedgerTest(unittest.TestCase):
    def test_history_of_the_last_release_is_sent_and_understood(self):
        root = self.enterContext(tempfile.TemporaryDirectory())
        released = ledger.Ledger(root, 'compute1')
        released.folder.mkdir()
        db = sqlite3.connect(released.folder / 'ledger.sqlite')
        db.executescript(RELEASED_LEDGER.read_text())
        db.execute('PRAGMA user_version = 1')
        db.close()
        released.upgrade()
        api = histories.Api()
        sender.Sender(api, released, 2).step()
        self.assertEqual(
            {
                '0000:81:00.0': 'erased',
                '0000:81:01.0': 'failed',
                '0000:81:02.0': 'failed',
                '0000:81:03.0': 'in-use',
                '0000:81:04.0': 'released',
            },
            {use['address']: use['outcome'] for use in api.uses()},
        )
