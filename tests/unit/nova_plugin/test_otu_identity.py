import unittest

import hypothesis
from hypothesis import strategies as st

from nova_plugin.one_time_use import identity
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.records import State

MODEL = '8086:0a54'


def at(bus, function=0):
    return f'0000:{bus:02x}:00.{function}'


def known(bus, state='available', serial=None, **values):
    values.setdefault('address', at(bus))
    return Device(
        model=MODEL, serial=serial, id=str(bus), state=State(state), **values
    )


def seen(bus, serial=None, **values):
    return Facts(
        **{'address': at(bus), 'model': MODEL, **values}, serial=serial
    )


def reconciled(records, facts, holders=None, quarantine=False):
    return identity.reconcile(records, facts, holders or {}, quarantine)


def states(*args, **kwargs):
    return {
        int(x.address[5:7], 16): x.state
        for x in reconciled(*args, **kwargs)
        if x.present
    }


class IdentityTest(unittest.TestCase):
    def test_dirt_follows_a_serial_and_the_clean_one_gets_its_zero(self):
        self.assertEqual(
            {1: 'returning', 2: 'dirty'},
            states(
                [known(1, 'dirty', 'A'), known(2, serial='B')],
                [seen(1, 'B'), seen(2, 'A')],
            ),
        )

    def test_serial_that_a_guest_hides_is_remembered(self):
        (device,) = reconciled([known(1, 'in-use', 'A')], [seen(1)])
        self.assertEqual(('1', 'A'), (device.id, device.serial))

    def test_replacement_in_the_same_slot_is_another_device(self):
        old, new = reconciled([known(1, 'dirty', 'A')], [seen(1, 'B')])
        self.assertEqual((False, 'dirty'), (old.present, old.state))
        self.assertEqual((True, 'available'), (new.present, new.state))

    def test_unknown_device_is_quarantined_only_if_it_may_be_a_dirty_one(self):
        for record, facts, state in (
            (known(1, 'dirty'), seen(2), 'quarantined'),
            (known(1, 'in-use', 'A'), seen(2), 'quarantined'),
            (known(1, 'dirty'), seen(2, 'B'), 'quarantined'),
            (known(1, 'dirty', 'A'), seen(2, 'B'), 'available'),
            (known(1, 'dirty'), seen(2, model='10de:20f1'), 'available'),
            (known(1), seen(2), 'available'),
        ):
            self.assertEqual({2: state}, states([record], [facts]), record)

    def test_renumbering_casts_doubt_on_a_clean_devices_address(self):
        self.assertEqual(
            {2: 'quarantined', 3: 'quarantined'},
            states([known(1, 'dirty'), known(2)], [seen(2), seen(3)]),
        )

    def test_functions_of_one_card_are_told_apart(self):
        second = at(1, 1)
        records = [
            known(1, serial='A'),
            known(9, 'dirty', 'A', address=second),
        ]
        moved = [seen(2, 'A'), seen(2, 'A', address=at(2, 1))]
        self.assertEqual(
            {at(2): 'available', at(2, 1): 'dirty'},
            {x.address: x.state for x in reconciled(records, moved)},
        )

    def test_serial_that_two_drives_share_vouches_for_neither(self):
        self.assertEqual(
            {3: 'quarantined', 4: 'quarantined'},
            states(
                [known(1, 'dirty', 'A'), known(2, serial='A')],
                [seen(3, 'A'), seen(4, 'A')],
            ),
        )

    def test_device_that_is_flagged_again_is_as_new(self):
        unflagged = known(1, flagged=False)
        held = {at(1): 'server'}
        self.assertEqual(
            {1: 'available'},
            states([unflagged], [seen(1, flagged=False)], held),
        )
        self.assertEqual(
            {1: 'quarantined'}, states([unflagged], [seen(1)], quarantine=True)
        )

    @hypothesis.given(
        st.lists(
            st.tuples(st.booleans(), st.booleans(), st.booleans()), max_size=5
        ),
        st.randoms(),
    )
    def test_dirty_drive_that_is_renumbered_is_never_available(
        self, drives, random
    ):
        """Each drive is dirty or not, and shows its serial before or after."""
        records = [
            known(n, 'dirty' if dirty else 'available', str(n) if x else None)
            for n, (dirty, x, _) in enumerate(drives)
        ]
        # With no new address, a change of places cannot be seen.
        buses = [20, *random.sample(range(8), len(drives))][: len(drives)]
        random.shuffle(buses)
        facts = [
            seen(bus, str(n) if drives[n][2] else None)
            for n, bus in enumerate(buses)
        ]

        after = reconciled(records, facts)

        found = states(records, facts)
        self.assertCountEqual(buses, found)
        for (dirty, _, _), bus in zip(drives, buses, strict=True):
            if dirty:
                self.assertIn(found[bus], ('dirty', 'quarantined'))
        self.assertCountEqual(after, reconciled(after, facts))
