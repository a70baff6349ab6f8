"""A retired device stays out of use, wherever it goes."""

import types
import unittest
from unittest import mock

from nova_plugin.one_time_use.records import Doubt
from nova_plugin.one_time_use.tracker import operations
from tests.unit.nova_plugin.one_time_use import drive_host
from tests.unit.nova_plugin.one_time_use.drive_host import FIRST
from tests.unit.nova_plugin.one_time_use.drive_host import SECOND
from tests.unit.nova_plugin.one_time_use.test_trust import at
from tests.unit.nova_plugin.one_time_use.test_trust import known
from tests.unit.nova_plugin.one_time_use.test_trust import reviewed
from tests.unit.nova_plugin.one_time_use.test_trust import seen
from tests.unit.nova_plugin.one_time_use.test_trust import states


class RetirementTest(drive_host.DriveTestCase):
    def setUp(self):
        super().setUp()
        self.host = types.SimpleNamespace(
            store=self.store,
            holder_of=lambda device: None,
            scanner=mock.Mock(parents=dict, claims=dict),
        )

    def retire(self):
        operations.Retire('admin', 'Old')(self.host, self.record())

    def act_on_new(self):
        operations.on_new(self.host, operations.Release('admin', 'Fresh'))
        operations.on_new(self.host, operations.Clean('admin'))
        self.run_cleaner()

    def unplug_and_return(self):
        self.machine.unplug(FIRST)
        self.plug(FIRST)
        self.scan()

    def test_new_drive_that_is_retired_is_no_longer_new(self):
        self.scan()
        self.retire()
        self.act_on_new()
        self.assert_state('retired')
        self.assertEqual([], self.eraser.calls)

    def test_drive_that_has_been_away_is_retired_but_not_erased(self):
        self.erased_drive()
        self.retire()
        self.unplug_and_return()
        self.act_on_new()

        self.assert_state('retired', 'retired')
        self.assert_erasure(False, False)
        self.assertEqual([], self.eraser.calls)
        before = self.record()
        self.scan()
        self.assertEqual(before, self.record())

    def test_dirty_drive_that_has_been_away_can_be_erased_as_new(self):
        self.commission()
        self.use()
        self.retire()
        self.unplug_and_return()
        self.act_on_new()

        self.assert_state('retired')
        self.assert_erasure(True, True)

    def test_drive_whose_erase_fails_waits_in_quarantine(self):
        self.commission()
        self.use()
        self.retire()
        self.eraser.before = drive_host.raising(OSError('Broken'))
        self.run_cleaner()

        self.assert_state('quarantined', 'clean-failed')
        self.assertEqual('Old', self.record().retirement)

    def test_both_ports_are_retired_and_both_have_to_be_released(self):
        self.plug(SECOND)
        self.commission()
        self.use()
        self.retire()
        self.run_cleaner()
        self.assertCountEqual([FIRST, SECOND], self.eraser.calls)

        self.release(FIRST)
        self.assert_state('returning', 'port-not-clean')
        self.release(SECOND)
        self.run_cleaner()
        self.assert_state('available')


class MovedTest(unittest.TestCase):
    def test_retirement_follows_the_serial(self):
        records = [known(1, serial='A').retired('Old'), known(2, serial='B')]
        self.assertEqual(
            {1: 'returning', 2: 'retired'},
            states(records, [seen(1, 'B'), seen(2, 'A')], quarantine=True),
        )

    def test_server_does_not_get_one_that_moves_to_its_address(self):
        records = [
            known(1, serial='A').retired('Old'),
            known(2, 'in-use', 'B', instance_id='server'),
        ]
        _, device = reviewed(records, [seen(2, 'A')], {at(2): 'server'})
        self.assertEqual(
            ('quarantined', 'Old'), (device.state, device.retirement)
        )

    def test_card_that_may_be_the_retired_one_is_released_only_by_name(self):
        records = [known(1).retired('Old'), known(2)]
        _, *cards = reviewed(records, [seen(2), seen(3)])
        self.assertEqual(
            [Doubt.NEW_OR_USED] * 2, [card.doubt for card in cards]
        )

    def test_look_alike_of_a_new_card_is_not_erased_once_that_is_retired(self):
        new = known(1, 'quarantined', doubt=Doubt.NEW, revision=1)
        self.assertEqual(
            {1: 'retired', 2: 'quarantined'},
            states([new.retired('Old'), known(2)], [seen(1), seen(2)]),
        )
