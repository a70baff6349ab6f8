"""A cloud that runs the last release is upgraded to this checkout's HEAD."""

import os
import pathlib
import sys
import tempfile
import unittest

import tests
from tests import helpers
from tests.slow.project import upgrade_scenario

RELEASE = '65c0b3c'


class UpgradeTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory(dir='/var/tmp'))
        )
        self.programs = self.folder / 'env/bin'
        helpers.run(sys.executable, '-m', 'venv', self.programs.parent)

    def wheel(self, revision):
        clone, wheels = self.folder / revision, self.folder / f'{revision}.whl'
        helpers.run('git', 'clone', tests.ROOT, clone)
        helpers.run('git', '-C', clone, 'checkout', revision)
        helpers.run(
            self.programs / 'pip', 'wheel', '--no-deps', '-w', wheels, clone
        )
        (wheel,) = wheels.iterdir()
        return wheel

    def test_nothing_is_lost_and_no_metadata_request_fails(self):
        helpers.run(
            *(self.programs / 'pip', 'install'),
            f'--constraint={tests.ROOT / "constraints.txt"}',
            f'{self.wheel(RELEASE)}[sandbox]',
            timeout=1800,
        )
        environment = os.environ | {
            upgrade_scenario.PROGRAMS: str(self.programs),
            upgrade_scenario.WHEEL: str(self.wheel('HEAD')),
        }
        with helpers.spare_state() as state:
            sandbox = (
                *(self.programs / 'outfitter-sandbox', '--state-dir'),
                state.root,
            )
            helpers.run(*sandbox, 'up', timeout=1800)
            helpers.run(
                *(*sandbox, 'run', '--', sys.executable, '-m', 'unittest'),
                upgrade_scenario.__name__,
                cwd=tests.ROOT,
                env=environment,
                timeout=3600,
            )
