"""Outfitter as an operator installs it: away from the checkout."""

import json
import os
import pathlib
import shutil
import sys
import tempfile
import unittest

import tests
from tests import helpers

CONSTRAINTS = f'--constraint={tests.ROOT / "constraints.txt"}'


class InstallTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory(dir='/var/tmp'))
        )
        helpers.run(sys.executable, '-m', 'venv', self.folder / 'env')
        self.pip = self.folder / 'env/bin/pip'

    def wheel(self):
        clone = self.folder / 'clone'
        helpers.run('git', 'clone', tests.ROOT, clone)
        helpers.run(self.pip, 'wheel', '--no-deps', clone, cwd=self.folder)
        (wheel,) = self.folder.glob('outfitter-*.whl')
        return wheel

    def assert_demo_passes(self, *requirement):
        helpers.run(self.pip, 'install', *requirement, timeout=1800)
        with helpers.spare_state() as state:
            tour = helpers.run(
                self.folder / 'env/bin/outfitter-sandbox',
                *('--state-dir', state.root, 'demo'),
                cwd=self.folder,
                timeout=1800,
            )
        self.assertIn('All 5 chapters passed.', tour)

    def test_demo_passes_from_a_wheel_with_the_newest_dependencies(self):
        self.assert_demo_passes(f'{self.wheel()}[sandbox]')

    def test_demo_passes_from_a_git_url(self):
        # The pip of Debian 12 takes no URL without a host.
        url = 'git+' + tests.ROOT.as_uri().replace('//', '//localhost', 1)
        self.assert_demo_passes(CONSTRAINTS, f'outfitter[sandbox] @ {url}')

    def test_neutron_extra_brings_neither_nova_nor_ironic(self):
        report = helpers.run(
            *(self.pip, 'install', '--dry-run', '--quiet', '--report=-'),
            *(CONSTRAINTS, f'{self.wheel()}[neutron]'),
        )
        names = {
            item['metadata']['name'] for item in json.loads(report)['install']
        }
        self.assertEqual({'neutron'}, names & {'ironic', 'neutron', 'nova'})

    def test_sample_package_of_extra_specs_installs_and_is_loaded(self):
        sample, target = self.folder / 'sample', self.folder / 'target'
        shutil.copytree(
            tests.ROOT / 'doc/source/samples/site-extra-specs', sample
        )
        helpers.run(self.pip, 'install', '--target', target, sample)

        helpers.run(
            *('outfitter-metadefs', self.folder),
            env=os.environ | {'PYTHONPATH': str(target)},
        )

        written = (self.folder / 'outfitter-flavor-site.json').read_text()
        self.assertIn('site:tier', json.loads(written)['properties'])
