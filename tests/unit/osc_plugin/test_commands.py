from importlib import metadata
import sys
import unittest

from osc_plugin import upstream
from tests import helpers

PROGRAM = """
import sys
from openstackclient import shell
shell.main(['module', 'list'])
ours = ('osc_plugin.', 'outfitter', 'guest_udev')
print(*sorted(name for name in sys.modules if name.startswith(ours)))
"""


class CommandsTest(unittest.TestCase):
    def test_unrelated_command_imports_none_of_ours(self):
        self.assertEqual(
            'osc_plugin.commands osc_plugin.plugin',
            helpers.run(sys.executable, '-c', PROGRAM).splitlines()[-1],
        )

    def test_every_entry_point_leads_to_a_command_with_help(self):
        points = metadata.entry_points(group='openstack.outfitter.v1')
        self.assertEqual(16, len(points))
        for point in points:
            parser = point.load()(None, None).get_parser(point.name)
            self.assertTrue(parser.description, point.name)

    def test_openstacksdk_has_the_private_names_that_the_client_uses(self):
        self.assertEqual([], upstream.SDK.problems())
