import re
import tempfile
import unittest

from tests import helpers


class TempestTest(unittest.TestCase):
    def test_tempest_finds_the_plugin_and_its_scenarios_pass(self):
        workspace = self.enterContext(tempfile.TemporaryDirectory())

        output = helpers.run(
            *('tempest', 'run', '--config-file', '/etc/tempest/tempest.conf'),
            *('--serial', '--regex', r'^tempest_plugin\.'),
            cwd=workspace,
        )

        self.assertEqual(
            [
                'test_guest_gets_its_own_metadata_over_both_ip_versions',
                'test_tag_names_exactly_one_nic',
            ],
            sorted(re.findall(r'\.(test_\w+) \[.*\] \.\.\. ok', output)),
        )
