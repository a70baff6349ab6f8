"""Upgrades of a running cloud: of Outfitter, and of OpenStack."""

import os
import pathlib
import sys
import tempfile
import unittest

from cloud_sandbox import compat
from outfitter import releases
import tests
from tests import helpers
from tests.slow.project import filled_cloud
from tests.slow.project import openstack_scenario
from tests.slow.project import upgrade_scenario

RELEASE = '65c0b3c'


def run_scenario(scenario, programs, variables):
    """Start a cloud with these programs, and run a scenario in it."""
    with helpers.spare_state() as state:
        sandbox = (programs / 'outfitter-sandbox', '--state-dir', state.root)
        helpers.run(*sandbox, 'up', timeout=1800)
        helpers.run(
            *(*sandbox, 'run', '--', sys.executable, '-m', 'unittest'),
            scenario.__name__,
            cwd=tests.ROOT,
            env=os.environ | variables,
            timeout=3600,
        )


@unittest.skipUnless(compat.release() == releases.NEWEST, 'It needs 2026.2.')
class OpenStackUpgradeTest(unittest.TestCase):
    def test_plugins_stay_on_and_nothing_is_lost_or_offered_dirty(self):
        old = openstack_scenario.OLD_RELEASE
        helpers.run(
            tests.ROOT / 'tools/setup', '--yes', '--release', old, timeout=1800
        )
        run_scenario(
            openstack_scenario,
            tests.ROOT / f'.venv-{old}/bin',
            {filled_cloud.PROGRAMS: openstack_scenario.NEW_PROGRAMS},
        )


class OutfitterUpgradeTest(unittest.TestCase):
    """The last release is upgraded to this checkout's HEAD."""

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
        run_scenario(
            upgrade_scenario,
            self.programs,
            {
                filled_cloud.PROGRAMS: str(self.programs),
                upgrade_scenario.WHEEL: str(self.wheel('HEAD')),
            },
        )
