import unittest

from tests import helpers


class UpstreamTempestTest(unittest.TestCase):
    def test_tempests_own_tests_of_device_tags_pass_with_the_plugins(self):
        self.assertEqual(
            ['test_tagged_attachment', *['test_tagged_boot_devices'] * 2],
            helpers.passed_in_tempest(r'^tempest\..*\.test_device_tagging\.'),
        )

    def test_tempests_own_tests_of_flavors_pass_with_the_plugins(self):
        passed = helpers.passed_in_tempest(
            r'^tempest\.api\.compute\..*flavors'
        )
        self.assertIn('test_flavor_set_get_update_show_unset_keys', passed)

    def test_tempests_own_test_of_metadata_passes_with_the_plugins(self):
        self.assertEqual(
            ['test_server_basic_ops'],
            helpers.passed_in_tempest(r'\.test_server_basic_ops\.'),
        )

    def test_ironics_own_tests_of_templates_pass_with_the_plugins(self):
        passed = helpers.passed_in_tempest(
            r'^ironic_tempest_plugin\..*\.test_deploy_templates\.'
        )
        self.assertEqual(28, len(passed))
