import pathlib
import subprocess
import sys
import tempfile
import unittest

from neutron_ovs_ext import errors
from neutron_ovs_ext.agent import ownership

# How an agent of the release at commit 65c0b3c holds the lock.
RELEASED_AGENT = """
import fcntl, sys
lock = open(sys.argv[1], 'w')
fcntl.lockf(lock, fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""


class OwnershipTest(unittest.TestCase):
    def test_released_agent_excludes_this_one_until_it_exits(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        with subprocess.Popen(
            [sys.executable, '-c', RELEASED_AGENT, folder / 'lock'],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as agent:
            agent.stdout.readline()
            with self.assertRaisesRegex(errors.MetadataError, 'is running'):
                ownership.acquire(folder)

        ownership.acquire(folder).release()
