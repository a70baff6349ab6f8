import pathlib
import sys
import unittest

from tests import helpers

CLEANER = """
import sys
from nova_plugin import upstream
import nova_plugin.one_time_use.cleaning.cmd
upstream.CLEANER.check()
patcher = sys.modules.get('eventlet.patcher')
print(bool(patcher and patcher.is_monkey_patched('thread')))
"""


class EventletTest(unittest.TestCase):
    def test_cleaner_has_native_threads_on_every_release(self):
        self.assertEqual(
            'False\n',
            helpers.run(sys.executable, '-c', CLEANER),
        )

    def test_ledger_never_stops_a_process_that_runs_eventlet(self):
        script = pathlib.Path(__file__).with_name('under_eventlet.py')
        result = helpers.attempt(sys.executable, '-P', script)
        self.assertEqual(0, result.returncode, result.stderr)
        self.assertRegex(result.stderr, r'Ran [1-9]')
