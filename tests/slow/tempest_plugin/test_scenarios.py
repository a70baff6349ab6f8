import unittest

from tests import helpers
from tests.system.tempest_plugin import test_tempest


class ScenariosTest(unittest.TestCase):
    def test_scenarios_of_the_plugin_pass_and_clean_up(self):
        before = test_tempest.everything()
        self.assertEqual(
            [
                'test_device_is_burned_cleaned_and_used_again',
                'test_each_flavor_leaves_the_node_as_its_templates_say',
                'test_guest_gets_its_own_metadata_over_both_ip_versions',
                'test_new_tag_reaches_the_guest_with_its_true_address',
                'test_tag_names_exactly_one_nic',
            ],
            helpers.passed_in_tempest(r'^tempest_plugin\.tests\.scenario\.'),
        )
        self.assertEqual(set(), test_tempest.everything() - before)
