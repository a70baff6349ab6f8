"""The nvme cleaner's unit tests, with real builds of nvme-cli.

Only the kernel and the drive are simulated. ``OUTFITTER_NVME_PROGRAMS`` can
name more builds to test, separated by colons.
"""

import os
import pathlib
import socketserver
import struct
import subprocess
import tempfile
import threading
import unittest

from cloud_sandbox import process
from cloud_sandbox import state
from cloud_sandbox.lab import nvme_builds
from tests.unit.nova_plugin.one_time_use import nvme_controller
from tests.unit.nova_plugin.one_time_use import test_nvme

# These are as in nvme_shim.c.
REQUEST = struct.Struct('=5I4096s')
REPLY = struct.Struct('=2I4096s')
RESCAN = 0x100


class Driver(socketserver.StreamRequestHandler):
    """Passes one command from the shim to the drive."""

    def handle(self):
        drive = self.server.drive
        opcode, nsid, cdw10, timeout, length, data = REQUEST.unpack(
            self.rfile.read(REQUEST.size)
        )
        status, page, result = 0, b'', 0
        try:
            if opcode == RESCAN:
                drive.rescan()
            else:
                page, result = drive.controller.execute(
                    opcode, nsid, cdw10, data[:length], timeout
                )
        except nvme_controller.Error as exc:
            status = exc.status
        self.wfile.write(REPLY.pack(status, result, page))


class WithRealNvmeCli(
    test_nvme.MethodTest,
    test_nvme.CoverageTest,
    test_nvme.TidyingTest,
    test_nvme.HealthTest,
    test_nvme.SecondPortTest,
):
    #: A Debian release, or the path of a program.
    build = None

    @classmethod
    def setUpClass(cls):
        cls.program = [cls.build]
        if cls.build in nvme_builds.SUITES:
            cls.program = nvme_builds.command(state.INSIDE, cls.build)
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.environment = {
            'LD_PRELOAD': f'{folder}/shim.so',
            'NVME_SOCKET': f'{folder}/socket',
        }
        process.run(
            *('gcc', '-shared', '-fPIC', '-o', cls.environment['LD_PRELOAD']),
            pathlib.Path(__file__).with_name('nvme_shim.c'),
        )
        cls.server = cls.enterClassContext(
            socketserver.UnixStreamServer(
                cls.environment['NVME_SOCKET'], Driver
            )
        )
        threading.Thread(target=cls.server.serve_forever).start()
        cls.addClassCleanup(cls.server.shutdown)

    def plug(self, *args, **kwargs):
        super().plug(*args, **kwargs)
        self.server.drive = self.drive
        self.drive.run = self.run_nvme_cli

    def run_nvme_cli(self, *words):
        result = subprocess.run(
            [*self.program, *words],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        return result.returncode, result.stdout, result.stderr


def load_tests(loader, tests, pattern):
    programs = os.environ.get('OUTFITTER_NVME_PROGRAMS', '').split(':')
    suite = unittest.TestSuite()
    for build in (*nvme_builds.SUITES, *filter(None, programs)):
        case = type(
            f'With_{build}',
            (WithRealNvmeCli,),
            {'build': build, '__module__': __name__},
        )
        suite.addTests(loader.loadTestsFromTestCase(case))
    return suite
