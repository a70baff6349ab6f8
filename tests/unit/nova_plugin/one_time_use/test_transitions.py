import itertools
import unittest

import hypothesis
from hypothesis import strategies

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import transitions
from nova_plugin.one_time_use.cleaning import findings
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

CLEAN = {State.AVAILABLE, State.RETURNING, State.CHECKING}


def device_in(state):
    return records.Device('0000:81:00.0', '1b36:0010', id='one', state=state)


class TransitionsTest(unittest.TestCase):
    def test_event_leads_where_the_table_says_and_any_other_raises(self):
        for state, event in itertools.product(State, Event):
            targets = [
                row[2]
                for row in transitions.TABLE
                if row[:2] == (state, event)
            ]
            if targets:
                self.assertEqual(
                    targets, [device_in(state).after(event).state]
                )
            else:
                with self.assertRaises(transitions.IllegalTransition):
                    device_in(state).after(event)

    def test_state_cannot_be_set_beside_an_event(self):
        dirty = device_in(State.DIRTY)
        with self.assertRaises(transitions.IllegalTransition):
            dirty.having(state=State.AVAILABLE)
        with self.assertRaises(transitions.IllegalTransition):
            dirty.after(Event.CLEAN_STARTED, state=State.AVAILABLE)

    def test_only_a_clean_an_operator_or_an_undone_claim_makes_it_clean(self):
        self.assertEqual(
            {
                (State.CLEANING, Event.CLEAN_SUCCEEDED),
                (State.DIRTY, Event.UNRESERVED),
                (State.DIRTY, Event.RELEASED),
                (State.CLEANING, Event.RELEASED),
                (State.QUARANTINED, Event.RELEASED),
                (State.RETIRED, Event.RELEASED),
                (State.IN_USE, Event.CLAIM_RETRIED),
                (State.IN_USE, Event.CLAIM_FAILED),
            },
            {
                (source, event)
                for source, event, target in transitions.TABLE
                if target in CLEAN and source not in CLEAN
            },
        )

    def test_no_event_makes_a_retired_device_clean(self):
        for source, event, _ in transitions.TABLE:
            device = device_in(source).having(retirement='Worn').after(event)
            self.assertNotIn(device.state, CLEAN, (source, event))

    def test_only_an_available_device_can_be_claimed(self):
        self.assertEqual(
            [State.AVAILABLE],
            [row[0] for row in transitions.TABLE if row[1] is Event.CLAIMED],
        )

    def test_revision_grows_when_a_device_ceases_to_be_clean(self):
        for source, event, target in transitions.TABLE:
            self.assertEqual(
                int(source in CLEAN and target not in CLEAN),
                device_in(source).after(event).revision,
            )

    def test_no_event_returns_a_drive_that_cannot_be_vouched_for(self):
        drive = records.Drive(write_commands=1, units_written=1)
        for values in (
            {'firmware_change': Reason.of(Code.FIRMWARE_RUNNING)},
            {'baseline': records.Baseline(drive, 'an earlier boot', 1)},
        ):
            for source, event, _ in transitions.TABLE:
                device = device_in(source).after(event, **values)
                self.assertNotIn(
                    device.state, (State.AVAILABLE, State.RETURNING)
                )


# After these, nothing has happened that could have put data on a device.
HARMLESS = {
    *(Event.CHECK_NEEDED, Event.CHECK_PASSED, Event.PORT_NOT_CLEAN),
    *(Event.MOVED, Event.RELEASED, Event.RETIRED, Event.RETURNED),
}
CLEAN_ENDS = {
    Event.CLEAN_SUCCEEDED: records.Result.SUCCEEDED,
    Event.CLEAN_FAILED: records.Result.FAILED,
    Event.CLEAN_ABANDONED: records.Result.QUARANTINED,
}


class LifeTest(unittest.TestCase):
    @hypothesis.given(strategies.randoms(use_true_random=True))
    def test_record_is_true_of_a_drive_through_any_life(self, random):
        firmware = 0
        device = device_in(State.AVAILABLE).having(
            is_nvme=True, drive=records.Drive(firmware='0')
        )
        # What has really happened to the drive.
        erased = verified = is_retired = is_tampered = False
        for _ in range(60):
            event = random.choice(
                [row[1] for row in transitions.TABLE if row[0] is device.state]
            )
            if device.state is State.CLEANING and random.random() < 0.7:
                event = random.choice(list(CLEAN_ENDS))
            if random.random() < 0.05 or event is Event.RETIRED:
                device, is_retired = device.retired('Old'), True
            elif event in CLEAN_ENDS:
                erased = random.random() < 0.8
                verified = erased and random.random() < 0.8
                outcome = privileged.Outcome(
                    CLEAN_ENDS[event],
                    erased=erased,
                    verified=verified,
                    drive=records.Drive(firmware=str(firmware)),
                )
                device, _ = findings.after_clean(device, outcome, 3)
                verified &= not is_tampered
            elif event is Event.RELEASED:
                is_told = 'firmware changed' in str(device.reason)
                device = device.released(Reason.of(Code.RELEASED, text=''))
                is_retired, is_tampered = False, is_tampered and not is_told
            else:
                if event is Event.VACATED and random.random() < 0.3:
                    firmware, is_tampered = firmware + 1, True
                device = device.after(event).with_reading(
                    records.Drive(firmware=str(firmware))
                )
                if event not in HARMLESS:
                    erased = verified = False

            self.assertEqual(
                (erased, verified), (device.erased, device.verified)
            )
            if is_retired or is_tampered:
                self.assertNotIn(device.state, CLEAN)
        stored = serialization.dump(device)
        self.assertEqual(device, serialization.load_device(stored))
