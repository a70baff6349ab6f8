"""However a second sandbox ends, nothing of it is left."""

import os
import pathlib
import signal
import subprocess
import unittest

import psutil

from cloud_sandbox import database
from cloud_sandbox import namespace
from cloud_sandbox import process
from tests import helpers


def processes_in(pid_namespace):
    found = []
    for each in psutil.process_iter():
        try:
            if os.readlink(f'/proc/{each.pid}/ns/pid') == pid_namespace:
                found.append(each.name())
        except (OSError, psutil.Error):
            continue
    return found


class EndingTest(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(helpers.spare_state())
        self.sandbox = ('outfitter-sandbox', '--state-dir', self.folder.root)
        self.mounts = pathlib.Path('/proc/self/mounts').read_text()

    def start(self):
        """Return an unfinished ``up``, with a volume on a loop device."""
        up = self.enterContext(
            subprocess.Popen(
                [*self.sandbox, 'up'], stderr=subprocess.PIPE, text=True
            )
        )
        self.addCleanup(up.kill)
        self.init = process.wait_until(
            lambda: namespace.init_pid(self.folder), 'init runs'
        )
        # Held open, so that its number goes to no other namespace.
        handle = self.enterContext(open(f'/proc/{self.init}/ns/pid'))
        self.pid_namespace = os.readlink(f'/proc/self/fd/{handle.fileno()}')
        process.wait_until(
            lambda: 'mariadbd' in processes_in(self.pid_namespace),
            'MariaDB runs',
        )
        volume = f'/run/sandbox/data/volumes/{self.id()}'
        helpers.run(*self.sandbox, 'run', '--', 'truncate', '-s1M', volume)
        helpers.run(*self.sandbox, 'run', '--', 'losetup', '--find', volume)
        self.assertIn(self.id(), helpers.run('losetup'))
        return up

    def assert_nothing_is_left(self):
        self.assertEqual([], processes_in(self.pid_namespace))
        self.assertNotIn(self.id(), helpers.run('losetup'))
        self.assertEqual(
            self.mounts, pathlib.Path('/proc/self/mounts').read_text()
        )
        self.assertFalse(self.folder.data.exists())
        status = helpers.attempt(*self.sandbox, 'status')
        self.assertEqual(1, status.returncode)

    def test_ctrl_c_during_up(self):
        # A shell starts a background job with this signal ignored.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, before)
        up = self.start()

        up.send_signal(signal.SIGINT)

        self.assertEqual(130, up.wait(120))
        self.assert_nothing_is_left()

    def test_down_after_up_was_killed(self):
        up = self.start()
        up.kill()
        up.wait()

        helpers.run(*self.sandbox, 'down')

        self.assert_nothing_is_left()

    def test_down_after_everything_was_killed(self):
        up = self.start()
        up.kill()
        up.wait()
        os.kill(self.init, signal.SIGKILL)

        helpers.run(*self.sandbox, 'down')

        process.wait_until(
            lambda: not processes_in(self.pid_namespace), 'all have ended'
        )
        self.assert_nothing_is_left()

    def test_service_that_fails_is_named_with_the_end_of_its_log(self):
        (self.folder.cache / database.SCHEMAS / 'ibdata1').write_text(
            'damaged'
        )

        up = helpers.attempt(*self.sandbox, 'up')

        self.assertEqual(1, up.returncode)
        self.assertRegex(up.stderr, r'(?s)mariadb failed to start.*InnoDB')
        self.assertIsNone(namespace.init_pid(self.folder))
        self.assertIn('InnoDB', helpers.run(*self.sandbox, 'logs', 'mariadb'))
