"""Tests that only run in a process of their own: ``test_eventlet`` starts it.

No test measures time. One that freezes the process never reaches the step that
would let it go on, and fails when its wait has run out.
"""

# ruff: noqa: E402
import eventlet  # isort: skip

eventlet.monkey_patch()

import contextlib
import functools
import sqlite3
import subprocess
import sys
import tempfile
import unittest
from unittest import mock

from eventlet import tpool

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.store import integrity
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.transitions import Event

DEVICE = records.Device('0000:81:00.0', '1b36:0010', id='one')
TIMEOUT = 10
NativeEvent = eventlet.patcher.original('threading').Event

HOLD_DATABASE = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.execute(f'BEGIN {sys.argv[2]}')
db.execute('SELECT * FROM stamp').fetchall()
print(flush=True)
sys.stdin.read()
"""
HOLD_FILE = """
import fcntl, sys
file = open(sys.argv[1], 'w')
fcntl.flock(file, fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""


class Connection(sqlite3.Connection):
    """A connection whose methods can be replaced."""


def take_turns():
    """Do what the rest of the service does: keep time, and call libvirt."""
    for _ in range(10):
        eventlet.sleep(0.005)
        tpool.execute(int)


class EventletTest(unittest.TestCase):
    def setUp(self):
        self.root = self.enterContext(tempfile.TemporaryDirectory())
        self.ledger = ledger.Ledger(self.root, 'host', TIMEOUT)
        self.ledger.create()
        self.ledger.save(DEVICE)
        connect = functools.partial(sqlite3.connect, factory=Connection)
        self.enterContext(mock.patch.object(sqlite3, 'connect', connect))

    @contextlib.contextmanager
    def held(self, program, name, *args):
        """Have another process hold a lock of the ledger."""
        with subprocess.Popen(
            [sys.executable, '-Sc', program, self.ledger.folder / name, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as holder:
            self.assertEqual(b'\n', holder.stdout.readline())
            yield

    def database_held(self, mode):
        return self.held(HOLD_DATABASE, 'ledger.sqlite', mode)

    @contextlib.contextmanager
    def slow(self, owner, name):
        """Have a function wait in C, as on a slow disk, until the block ends.

        Yield an event that is set once the function has been called.
        """
        function = getattr(owner, name)
        called, may_return = NativeEvent(), NativeEvent()

        def blocking(*args, **kwargs):
            called.set()
            self.assertTrue(may_return.wait(TIMEOUT), 'the process froze')
            return function(*args, **kwargs)

        with mock.patch.object(owner, name, blocking):
            try:
                yield called
            finally:
                may_return.set()

    def assert_only_the_callers_wait(self, obstacle, *calls):
        with obstacle:
            waiting = [eventlet.spawn(call) for call in calls]
            take_turns()
            self.assertFalse(any(thread.dead for thread in waiting))
        return [thread.wait() for thread in waiting]

    def claim(self):
        with self.ledger.lock(DEVICE.address):
            self.ledger.save(DEVICE.after(Event.CLAIMED))

    def states(self):
        return [entry.state for entry in self.ledger.history(DEVICE.id)]

    def test_ledger_that_another_process_writes(self):
        self.assert_only_the_callers_wait(
            self.database_held('EXCLUSIVE'),
            *(self.claim, self.ledger.check, self.ledger.upgrade),
            # These are more than eventlet has native threads.
            *[self.ledger.devices] * 25,
        )
        self.assertEqual(['available', 'in-use'], self.states())

    def test_ledger_that_another_process_is_about_to_write(self):
        self.assert_only_the_callers_wait(
            self.database_held('IMMEDIATE'), self.claim
        )
        self.assertEqual(['available', 'in-use'], self.states())

    def test_commit_that_waits_for_a_reader(self):
        self.assert_only_the_callers_wait(
            self.database_held('DEFERRED'), self.claim
        )
        self.assertEqual(['available', 'in-use'], self.states())

    def test_device_that_another_process_has_locked(self):
        self.assert_only_the_callers_wait(
            self.held(HOLD_FILE, f'{DEVICE.address}.lock'), self.claim
        )
        self.assertEqual(['available', 'in-use'], self.states())

    def test_slow_disk(self):
        self.assert_only_the_callers_wait(
            self.slow(Connection, 'commit'), self.claim
        )

    def test_slow_check_for_damage(self):
        self.assert_only_the_callers_wait(
            self.slow(integrity, 'check'), self.ledger.check
        )

    def test_interrupted_wait_changes_nothing_and_keeps_no_lock(self):
        with (
            self.database_held('EXCLUSIVE'),
            self.assertRaises(eventlet.Timeout),
            eventlet.Timeout(0.05),
        ):
            self.claim()
        take_turns()
        self.assertEqual(['available'], self.states())
        self.claim()

    def test_killed_writer_keeps_the_devices_lock_until_it_has_written(self):
        impatient = ledger.Ledger(self.root, 'host', timeout=0)
        with self.slow(Connection, 'commit') as called:
            claim = eventlet.spawn(self.claim)
            self.assertTrue(tpool.execute(called.wait, TIMEOUT))
            claim.kill()
            with (
                self.assertRaises(ledger.LedgerError),
                impatient.lock(DEVICE.address),
            ):
                pass
        with self.ledger.lock(DEVICE.address):
            self.assertEqual(['available', 'in-use'], self.states())


if __name__ == '__main__':
    unittest.main()
