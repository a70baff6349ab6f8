import itertools
import unittest

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import transitions
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

CLEAN = {State.AVAILABLE, State.RETURNING}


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
