"""A command that replaces one of upstream's keeps its log file."""

import os
import pathlib
import signal
import subprocess
import tempfile
import unittest

from cloud_sandbox import process

SETTINGS = """
[DEFAULT]
debug = true
log_dir = {folder}
state_path = {folder}
transport_url = fake:/
[api]
host_ip = 127.0.0.1
port = 0
"""


class LogNameTest(unittest.TestCase):
    def log_of(self, command):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        settings = folder / 'service.conf'
        settings.write_text(SETTINGS.format(folder=folder))
        with subprocess.Popen(
            [command, '--config-file', settings],
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as service:
            try:
                process.wait_until(
                    lambda: any(folder.glob('*.log')), 'the log is opened'
                )
            finally:
                os.killpg(service.pid, signal.SIGKILL)
        return [path.name for path in folder.glob('*.log')]

    def test_compute_service(self):
        self.assertEqual(
            ['nova-compute.log'], self.log_of('outfitter-nova-compute')
        )

    def test_scheduler(self):
        self.assertEqual(
            ['nova-scheduler.log'], self.log_of('outfitter-nova-scheduler')
        )

    def test_ironics_api(self):
        self.assertEqual(
            ['ironic-api.log'], self.log_of('outfitter-ironic-api')
        )
