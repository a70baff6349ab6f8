import types
import unittest

import hypothesis
from hypothesis import strategies

from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Doubt
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.store import migration
from nova_plugin.one_time_use.tracker import revisions
from nova_plugin.one_time_use.tracker import trust
from nova_plugin.one_time_use.transitions import State

MODEL = '8086:0a54'


def at(bus, function=0):
    return f'0000:{bus:02x}:00.{function}'


def known(bus, state='available', serial=None, **values):
    values = {'address': at(bus), 'boot_id': 'first', 'inode': bus, **values}
    return Device(
        model=MODEL, serial=serial, id=str(bus), state=State(state), **values
    )


def seen(bus, serial=None, **values):
    """Return a device as the host sees it, by default after a reboot."""
    defaults = {'address': at(bus), 'model': MODEL, 'inode': bus}
    return Facts(**{**defaults, 'boot_id': 'second', **values}, serial=serial)


def rows(devices):
    return [
        types.SimpleNamespace(address=device.address, label='label')
        for device in devices
    ]


def reviewed(records, facts, holders=None, quarantine=False, tracked=False):
    copy = revisions.Revisions(rows(records))
    copy.accept(records)
    evidence = trust.Evidence(holders or {}, copy, lambda _: tracked)
    return trust.review(records, facts, evidence, quarantine)


def states(*args, **kwargs):
    return {
        int(device.address[5:7], 16): device.state
        for device in reviewed(*args, **kwargs)
        if device.present
    }


class MatchingTest(unittest.TestCase):
    def test_state_follows_a_serial_and_the_clean_one_is_returned(self):
        self.assertEqual(
            {1: 'returning', 2: 'dirty'},
            states(
                [known(1, 'dirty', 'A'), known(2, serial='B')],
                [seen(1, 'B'), seen(2, 'A')],
            ),
        )

    def test_serial_that_a_guest_hides_is_remembered(self):
        (device,) = reviewed([known(1, 'in-use', 'A')], [seen(1)])
        self.assertEqual(('1', 'A'), (device.id, device.serial))

    def test_replacement_in_the_same_slot_is_another_device(self):
        old, new = reviewed([known(1, 'dirty', 'A')], [seen(1, 'B')])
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
            {
                device.address: device.state
                for device in reviewed(records, moved)
            },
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
        strategies.lists(
            strategies.tuples(
                strategies.booleans(),
                strategies.booleans(),
                strategies.booleans(),
            ),
            max_size=5,
        ),
        strategies.randoms(),
    )
    def test_dirty_drive_that_is_renumbered_is_never_available(
        self, drives, random
    ):
        """Each drive is dirty or not, and shows its serial before or after."""
        records = [
            known(
                bus,
                'dirty' if dirty else 'available',
                str(bus) if before else None,
            )
            for bus, (dirty, before, _) in enumerate(drives)
        ]
        # With no new address, a change of places cannot be seen.
        buses = [20, *random.sample(range(8), len(drives))][: len(drives)]
        random.shuffle(buses)
        facts = [
            seen(bus, str(number) if drives[number][2] else None)
            for number, bus in enumerate(buses)
        ]

        after = reviewed(records, facts)

        found = states(records, facts)
        self.assertCountEqual(buses, found)
        for (dirty, _, _), bus in zip(drives, buses, strict=True):
            if dirty:
                self.assertIn(found[bus], ('dirty', 'quarantined'))
        self.assertCountEqual(after, reviewed(after, facts))


class TrustTest(unittest.TestCase):
    """With ``quarantine_new_devices`` at its default."""

    def verdicts(self, records, facts, **options):
        found = reviewed(records, facts, quarantine=True, **options)
        # A second look changes nothing.
        self.assertCountEqual(
            found, reviewed(found, facts, quarantine=True, **options)
        )
        return [
            device.doubt or device.state for device in found if device.present
        ]

    def test_clean_card_is_cleaned_again_only_beside_a_used_one(self):
        for twin, facts, expected in (
            (known(2), seen(2), 'available'),
            (known(2, 'in-use'), seen(2), 'dirty'),
            (known(2, 'quarantined'), seen(2), 'dirty'),
            (known(2, 'dirty', 'A'), seen(2), 'dirty'),
            (known(2, 'dirty', 'A'), seen(2, 'A'), 'available'),
            (known(2, flagged=False), seen(2, flagged=False), 'dirty'),
        ):
            verdict, _ = self.verdicts([known(1), twin], [seen(1), facts])
            self.assertEqual(expected, verdict, twin)
        self.assertEqual(
            ['dirty'],
            self.verdicts([known(1)], [seen(1), seen(2, flagged=False)]),
        )

    def test_card_that_may_be_a_new_one_is_not_erased(self):
        for records in ([], [known(2, 'quarantined', doubt=Doubt.NEW)]):
            self.assertEqual(
                ['new', 'new'],
                self.verdicts([known(1), *records], [seen(1), seen(2)]),
            )
        self.assertEqual(
            ['new-or-used', 'new-or-used'],
            self.verdicts([known(1, 'dirty')], [seen(1), seen(2)]),
        )

    def test_doubt_spreads_both_ways_and_outlasts_reboots(self):
        records = [known(1, 'quarantined', doubt=Doubt.NEW), known(2, 'dirty')]
        self.assertEqual(
            ['new-or-used'] * 2, self.verdicts(records, [seen(1), seen(2)])
        )
        records = [known(1, 'quarantined', doubt=Doubt.NEW_OR_USED), known(2)]
        self.assertEqual(
            ['new-or-used'] * 2, self.verdicts(records, [seen(1), seen(2)])
        )

    def test_card_added_beside_a_running_servers_does_not_affect_it(self):
        self.assertEqual(
            ['in-use', 'new-or-used', 'new-or-used'],
            self.verdicts(
                [known(1, 'in-use', instance_id='server'), known(2)],
                [seen(1), seen(2), seen(3)],
                holders={at(1): 'server'},
            ),
        )

    def test_server_does_not_keep_an_address_through_a_renumbering(self):
        self.assertEqual(
            ['quarantined', 'new-or-used'],
            self.verdicts(
                [known(1, 'dirty'), known(2, 'in-use', instance_id='server')],
                [seen(2), seen(3)],
                holders={at(2): 'server'},
            ),
        )

    def test_both_ports_of_a_drive_are_followed_to_new_addresses(self):
        records = [known(bus, 'dirty', 'A', is_nvme=True) for bus in (1, 2)]
        facts = [seen(bus, 'A', is_nvme=True) for bus in (3, 4)]
        self.assertEqual(
            [('1', at(3), 'dirty'), ('2', at(4), 'dirty')],
            [
                (device.id, device.address, device.state)
                for device in reviewed(records, facts, quarantine=True)
            ],
        )

    def test_only_a_device_that_left_clean_comes_back_as_new(self):
        for state, expected in (
            ('available', 'new'),
            ('dirty', 'new-or-used'),
            ('in-use', 'new-or-used'),
        ):
            for absent in ({'present': False}, {'inode': None}):
                self.assertEqual(
                    [expected],
                    self.verdicts(
                        [known(1, state, 'A', **absent)],
                        [seen(1, 'A')],
                        tracked=True,
                    ),
                )

    def test_clean_device_that_the_kernel_has_lost_is_not_offered(self):
        self.assertEqual(
            ['new'], self.verdicts([known(1)], [seen(1, inode=None)])
        )

    def test_server_does_not_get_back_a_device_that_has_been_unplugged(self):
        for inode, facts in (
            (None, seen(1, 'A')),
            (1, seen(1, 'A', boot_id='first', inode=99)),
            (1, seen(1, boot_id='first', inode=99)),
        ):
            record = known(1, 'in-use', 'A', instance_id='server', inode=inode)
            self.assertEqual(
                ['quarantined'],
                self.verdicts([record], [facts], holders={at(1): 'server'}),
            )

    def test_placement_vouches_only_for_a_record_that_follows_it(self):
        evidence = trust.Evidence({}, revisions.Revisions([]), lambda _: True)
        records = [
            known(1, 'available', 'A', revision=1),
            known(2, 'returning', 'B', revision=1),
        ]
        found = trust.review(
            records, [seen(1, 'A'), seen(2, 'B')], evidence, True
        )
        self.assertEqual(
            ['available', 'quarantined'], [device.state for device in found]
        )

    def upgraded(self, records, facts, in_nova):
        records = [
            device.having(boot_id=None, inode=None) for device in records
        ]
        copy = revisions.Revisions(rows(in_nova))
        evidence = trust.Evidence({}, copy, lambda _: False)
        return [
            (device.id, device.doubt or device.state, device.serial)
            for device in trust.review(records, facts, evidence, True)
        ]

    def test_records_of_the_last_release_are_kept_and_corrected(self):
        records = [
            known(
                1,
                serial='A',
                reason=migration.parse('Cleaned: nvme secure-format.'),
            ),
            known(2, 'dirty', '(efault)'),
            known(
                3, serial='C', reason=migration.parse('Cleaned: pci-reset.')
            ),
            known(
                4,
                'quarantined',
                'D',
                reason=migration.parse('It is seen for the first time.'),
            ),
        ]
        facts = [
            seen(bus, serial, is_nvme=True)
            for bus, serial in enumerate('ABCD', 1)
        ]
        self.assertEqual(
            [
                ('1', 'available', 'A'),
                ('2', 'dirty', 'B'),
                ('3', 'dirty', 'C'),
                ('4', 'new', 'D'),
            ],
            self.upgraded(records, facts, in_nova=records),
        )

    def test_last_releases_ledger_is_not_trusted_on_a_reinstalled_host(self):
        self.assertEqual(
            [('1', 'new', 'A')],
            self.upgraded([known(1, serial='A')], [seen(1, 'A')], in_nova=[]),
        )

    @hypothesis.given(
        strategies.lists(
            strategies.tuples(
                strategies.sampled_from(
                    ['available', 'dirty', 'in-use', None]
                ),
                strategies.booleans(),
                strategies.booleans(),
            ),
            max_size=5,
        ),
        strategies.randoms(),
    )
    def test_no_shuffle_while_the_host_is_off_offers_an_unclean_device(
        self, drives, random
    ):
        """Each is known or not, and shows its serial before or after."""
        records = [
            known(bus, state, str(bus) if before else None)
            for bus, (state, before, _) in enumerate(drives)
            if state
        ]
        buses = random.sample(range(len(drives)), len(drives))
        facts = [
            seen(bus, str(number) if drives[number][2] else None)
            for number, bus in enumerate(buses)
        ]

        found = states(records, facts, quarantine=True)

        for (state, _, _), bus in zip(drives, buses, strict=True):
            if state is None:
                # It is neither offered nor erased.
                self.assertIn(found[bus], ('quarantined', 'in-use'))
            elif state != 'available':
                self.assertNotIn(found[bus], ('available', 'returning'))
