import unittest

from tests import helpers


class TempestTest(unittest.TestCase):
    def test_tempest_finds_the_plugin_and_its_tests_pass(self):
        self.assertEqual(
            [
                'test_device_is_burned_cleaned_and_used_again',
                'test_each_flavor_leaves_the_node_as_its_templates_say',
                'test_each_mode_stores_and_refuses_what_it_should',
                'test_guest_gets_its_own_metadata_over_both_ip_versions',
                'test_members_cannot_read_or_write_templates',
                'test_new_tag_reaches_the_guest_with_its_true_address',
                'test_owner_alone_changes_tags_and_keeps_them_unique',
                'test_readers_see_definitions_and_admins_alone_check',
                'test_tag_names_exactly_one_nic',
                'test_template_keeps_repeats_order_and_aliases',
                'test_what_can_never_work_is_refused',
            ],
            helpers.passed_in_tempest(r'^tempest_plugin\.'),
        )
