"""The real ironic-python-agent judges what plans say of its software RAID."""

import json
import unittest

import hypothesis
from hypothesis import strategies
from ironic_python_agent import errors

from cloud_sandbox.hardware import manager
from ironic_plugin.plan import raid
from ironic_plugin.plan import raid_layouts
from ironic_plugin.plan import steps
from tests import manual
from tests.steps import old_raid
from tests.steps import raid_layout

DISKS = strategies.fixed_dictionaries(
    {
        'size_gb': strategies.sampled_from([10, 'MAX']),
        'raid_level': strategies.sampled_from(['1', '1', '0', '6', '5+0']),
        'controller': strategies.sampled_from([*['software'] * 5, 'RAID.1']),
    },
    optional={
        'volume_name': strategies.sampled_from('ab'),
        'physical_disks': strategies.sampled_from(
            [[{'size': 1}, {'size': 2}], [{'size': 1}], ['a', 'b']]
        ),
    },
)


def is_accepted(step):
    node = {'uuid': 'a', 'properties': {}}
    try:
        manager.HardwareManager().validate_configuration(
            step['args']['raid_config'], node
        )
    except errors.SoftwareRAIDError:
        return False
    return True


class GenericAgentTest(unittest.TestCase):
    @hypothesis.settings(max_examples=300)
    @hypothesis.given(strategies.lists(DISKS, min_size=1, max_size=3))
    def test_plan_objects_to_exactly_what_the_agent_refuses(self, disks):
        step = raid_layout(*disks)
        needs = list(raid_layouts.generic_agent_needs(step))
        self.assertEqual(is_accepted(step), not needs, needs)

    def test_manuals_example_works_and_the_specifications_does_not(self):
        (step,) = json.loads(
            (manual.SOURCE / 'samples/mirror.json').read_text()
        )
        self.assertTrue(is_accepted(step))
        self.assertFalse(
            is_accepted(raid.translated(old_raid(), steps.IN_BAND))
        )

    def test_plan_knows_the_generic_manager_by_its_name(self):
        self.assertEqual(
            raid_layouts.GENERIC_MANAGER,
            manager.HardwareManager.HARDWARE_MANAGER_NAME,
        )
