from importlib import metadata
import sys
import unittest
from unittest import mock

from osc_lib import exceptions

from osc_plugin import hooks
from osc_plugin import upstream
from outfitter import releases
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
        self.assertEqual(20, len(points))
        for point in points:
            parser = point.load()(None, None).get_parser(point.name)
            self.assertTrue(parser.description, point.name)

    def test_openstacksdk_has_the_private_names_that_the_client_uses(self):
        self.assertEqual([], upstream.SDK.problems())


class OldClientTest(unittest.TestCase):
    def setUp(self):
        versions = {'python-openstackclient': '6.6.0'}
        self.enterContext(
            mock.patch.object(releases, 'installed_version', versions.get)
        )

    def test_every_hook_stands_aside(self):
        points = [
            point
            for point in metadata.distribution('outfitter').entry_points
            if point.module == hooks.__name__
        ]
        self.assertEqual(6, len(points))
        for point in points:
            self.assertIs(hooks.Hook, type(point.load()(command=None)))

    def test_command_of_ours_names_the_version_that_it_needs(self):
        for point in metadata.entry_points(group='openstack.outfitter.v1'):
            command = point.load()(None, None)
            arguments = command.get_parser(point.name).parse_args(
                ['host', '--state', 'dirty']
            )
            with self.assertRaisesRegex(
                exceptions.CommandError, '7.4 or later, and 6.6.0 is installed'
            ):
                command.run(arguments)
