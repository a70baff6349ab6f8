import sys
import unittest

from tests import helpers

PROGRAM = """
import sys
from nova_plugin.compute import cmd
cmd.compute.main = lambda: print('nova.compute.manager' in sys.modules)
cmd.main()
"""


class ComputeCommandTest(unittest.TestCase):
    def test_manager_is_not_imported_before_its_intervals_are_read(self):
        self.assertEqual('False\n', helpers.run(sys.executable, '-c', PROGRAM))
