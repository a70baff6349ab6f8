"""A stock cloud of the test's own, whose plugins it turns on and off."""

import json
import pathlib
import shlex
import shutil
import tempfile
import unittest

from cloud_sandbox import config
from cloud_sandbox import process
from tests import helpers

BIOS = json.dumps(
    [
        {
            'interface': 'bios',
            'step': 'apply_configuration',
            'priority': 110,
            'args': {
                'settings': [{'name': 'LogicalProc', 'value': 'Disabled'}]
            },
        }
    ]
)


class StockCloudTestCase(unittest.TestCase):
    def setUp(self):
        self.state = self.enterContext(helpers.spare_state())
        self.command = ('outfitter-sandbox', '--state-dir', self.state.root)
        self.inside = (*self.command, 'run', '--')
        helpers.run(*self.command, 'up', '--stock')

    def attempt(self, line):
        return helpers.attempt(*self.inside, 'openstack', *shlex.split(line))

    def openstack(self, line):
        return helpers.run(*self.inside, 'openstack', *shlex.split(line))

    def data(self, line):
        return json.loads(self.openstack(f'{line} -f json'))

    def assert_refused(self, line, reason):
        result = self.attempt(line)
        self.assertEqual(1, result.returncode, line)
        self.assertEqual(1, len(result.stderr.splitlines()), result.stderr)
        self.assertIn(reason, result.stderr)

    def configure(self, *files, stock=False):
        """Give some files the content that they have in another cloud."""
        with tempfile.TemporaryDirectory() as other:
            config.Renderer(stock).write_all(pathlib.Path(other))
            for name in files:
                shutil.copyfile(f'{other}/{name}', self.state.etc / name)

    def restart(self, *services):
        for service in services:
            helpers.run(*self.command, 'restart', service)

    def boot_guest(self):
        network = self.data('network show private')['id']
        self.openstack(
            f'server create --image tiny --flavor tiny --wait guest '
            f'--nic tag=web,net-id={network}'
        )
        self.assert_guest_gets_metadata()

    def assert_guest_gets_metadata(self):
        process.wait_until(
            lambda: 'ready' in self.openstack('console log show guest'),
            'the guest has booted',
        )
        self.assertNotIn(
            'no metadata', self.openstack('console log show guest')
        )

    def request(self, node, trait):
        image = self.data('image show metal')['id']
        self.openstack(f'baremetal node add trait {node} {trait}')
        self.openstack(
            f'baremetal node set {node} --instance-info image_source={image} '
            f"--instance-info 'traits={json.dumps([trait])}'"
        )

    def deploy(self, node, trait):
        self.request(node, trait)
        self.openstack(f'baremetal node deploy {node} --wait')
        setting = self.data(
            f'baremetal node bios setting show {node} LogicalProc'
        )
        self.assertEqual('Disabled', setting['value'])
