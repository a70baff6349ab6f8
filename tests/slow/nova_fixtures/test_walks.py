"""A second seeded walk through the operations and faults of a device."""

from tests.functional.nova_plugin.one_time_use import test_faults


class SecondWalkTest(test_faults.Walk, test_faults.FaultsTestCase):
    SEED = 2
