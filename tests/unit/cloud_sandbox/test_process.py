import sys
import unittest
from unittest import mock

from cloud_sandbox import errors
from cloud_sandbox import process
from tests import helpers


class WaitTest(unittest.TestCase):
    def test_first_true_result_is_returned(self):
        condition = mock.Mock(side_effect=[None, [], 'ready', 'later'])
        self.assertEqual('ready', process.wait_until(condition, '', 60, 0))

    def test_condition_is_tried_once_even_if_no_time_is_left(self):
        condition = mock.Mock(return_value=False)
        with self.assertRaisesRegex(errors.SandboxError, 'until it rains'):
            process.wait_until(condition, 'it rains', timeout=-1)
        condition.assert_called_once_with()

    def test_error_or_interrupt_ends_the_wait_at_once(self):
        for error in (OSError, KeyboardInterrupt):
            condition = mock.Mock(side_effect=[error, True])
            self.assertRaises(error, process.wait_until, condition, '')

    def test_command_can_report_that_tenacity_is_missing(self):
        script = 'import sys, cloud_sandbox.cli; print(*sys.modules)'
        imported = helpers.run(sys.executable, '-c', script).split()
        self.assertIn('cloud_sandbox.prerequisites', imported)
        self.assertNotIn('tenacity', imported)
