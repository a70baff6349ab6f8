import unittest

import hypothesis
from hypothesis import strategies

from ironic_plugin.plan import bios
from tests import steps

VALUES = strategies.sampled_from(['On', 'Off', 'Auto'])
REQUESTS = strategies.dictionaries(strategies.sampled_from('abc'), VALUES)
#: What a deploy asks for, and how many of its BIOS steps run before it fails.
DEPLOYS = strategies.tuples(REQUESTS, strategies.sampled_from([0, 1, 2, None]))


def cached(values):
    return {name: bios.Setting(value) for name, value in values.items()}


class ChangesTest(unittest.TestCase):
    @hypothesis.given(strategies.lists(DEPLOYS, max_size=6))
    def test_successful_deploy_has_nothing_of_the_deploys_before(
        self, deploys
    ):
        original = dict.fromkeys('abc', 'On')
        machine, changes = dict(original), {}
        for requested, failing_after in deploys:
            plan = [steps.bios(**requested)]
            restored = bios.to_restore(changes, cached(machine), plan)
            changes = bios.at_start(changes, cached(machine), plan, restored)
            for values in [restored, requested][:failing_after]:
                machine.update(values)
            succeeded = failing_after is None
            changes = bios.at_end(changes, cached(machine), succeeded)
            if succeeded:
                self.assertEqual({**original, **requested}, machine)

    def test_original_goes_back_in_the_type_that_the_bmc_takes(self):
        for setting, requested, expected in (
            (bios.Setting('1', 'Boolean'), 'false', True),
            (bios.Setting('false'), True, False),
            (bios.Setting('16', 'Integer'), '8', 16),
            (bios.Setting('16'), 8, 16),
            (bios.Setting('16', 'Enumeration'), '8', '16'),
            (bios.Setting('16'), '8', '16'),
        ):
            plan = [steps.bios(a=requested)]
            changes = bios.at_start({}, {'a': setting}, plan, {})
            restored = bios.to_restore(bios.at_end(changes, {}, True), {}, [])
            self.assertEqual(repr({'a': expected}), repr(restored))

    def test_request_that_failed_does_not_give_the_original_its_type(self):
        changes = {}
        for requested, succeeded, expected in (
            ('300', False, {}),
            (300, True, {'a': 500}),
        ):
            plan = [steps.bios(a=requested)]
            changes = bios.at_start(changes, cached({'a': '500'}), plan, {})
            changes = bios.at_end(changes, {}, succeeded)
            self.assertEqual(expected, bios.to_restore(changes, {}, []))

    def test_no_password_is_recorded_however_it_reads_back(self):
        current = {
            'SysPassword': bios.Setting(None),
            'AdminPassword': bios.Setting(''),
            'SetupPassword': bios.Setting('********'),
            'SETUP001': bios.Setting('xxxx', 'Password'),
            'PasswordStatus': bios.Setting('Unlocked', 'Enumeration'),
        }
        plan = [steps.bios(**dict.fromkeys(current, 'Locked'))]
        self.assertEqual(
            ['PasswordStatus'], list(bios.at_start({}, current, plan, {}))
        )
