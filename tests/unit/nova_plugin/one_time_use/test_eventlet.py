import sys
import unittest

import tests
from tests import helpers


class EventletTest(unittest.TestCase):
    def test_ledger_never_stops_a_process_that_runs_eventlet(self):
        result = helpers.attempt(
            *(sys.executable, '-m', 'unittest'),
            f'{__package__}.under_eventlet',
            cwd=tests.ROOT,
        )
        self.assertEqual(0, result.returncode, result.stderr)
        self.assertRegex(result.stderr, r'Ran [1-9]')
