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

    def test_no_package_of_a_release_is_changed(self):
        wheel = self.wheel()
        for constraints in sorted(tests.ROOT.glob('constraints*.txt')):
            # pip refuses any other version of a package than its pin.
            helpers.run(
                *(self.pip, 'install', '--dry-run', '--quiet'),
                *('--constraint', constraints),
                f'{wheel}[nova,neutron,ironic,client]',
                timeout=1800,
            )

    def test_client_that_is_too_old_keeps_its_own_commands(self):
        helpers.run(
            *(self.pip, 'install', 'python-openstackclient==6.6.0'),
            *('python-ironicclient==5.5.0', 'openstacksdk==3.0.0'),
            *('cliff==4.6.0', 'osc-lib==3.0.1', 'setuptools<80'),
        )
        openstack = self.folder / 'env/bin/openstack'
        commands = ('flavor set', 'baremetal deploy template create')

        def helps():
            results = [
                helpers.attempt(openstack, 'help', *command.split())
                for command in commands
            ]
            return [(r.returncode, r.stdout, r.stderr) for r in results]

        before = helps()
        helpers.run(self.pip, 'install', self.wheel())

        self.assertEqual(before, helps())
        self.assertIn('--property', before[0][1])
        self.assertIn('otu_device_list', helpers.run(openstack, 'complete'))
        refusal = helpers.attempt(
            openstack, 'otu', 'device', 'list', '--state', 'dirty'
        )
        self.assertEqual(1, refusal.returncode)
        self.assertIn('needs python-openstackclient 7.4', refusal.stderr)

    def test_contracts_are_checked_against_a_version_that_is_not_there(self):
        self.assertIn(
            'ironic-api: holds for ironic 35.1.0 (2026.1)',
            helpers.run(
                'outfitter-contracts', '--against', 'ironic==35.1.0', 'ironic'
            ),
        )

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
