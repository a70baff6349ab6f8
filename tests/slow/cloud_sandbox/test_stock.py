"""With Outfitter installed but not enabled, the cloud is a stock one."""

import unittest

from cloud_sandbox import process
from tests import helpers


class StockTest(unittest.TestCase):
    def openstack(self, line):
        return helpers.attempt(
            *self.sandbox, 'run', '--', 'openstack', *line.split()
        )

    def test_stock_cloud_serves_a_guest_and_runs_no_plugin(self):
        state = self.enterContext(helpers.spare_state())
        self.sandbox = ('outfitter-sandbox', '--state-dir', state.root)
        helpers.run(*self.sandbox, 'up', '--stock')

        network = self.openstack('network show private -f value -c id').stdout
        self.openstack(
            f'server create --image tiny --flavor tiny --wait guest '
            f'--nic tag=web,net-id={network}'
        ).check_returncode()
        process.wait_until(
            lambda: 'ready' in self.openstack('console log show guest').stdout,
            'the guest has booted',
        )

        console = self.openstack('console log show guest').stdout
        self.assertNotIn('no metadata', console)
        duplicate = self.openstack(
            'server add network --tag web guest private'
        )
        self.assertEqual(0, duplicate.returncode, duplicate.stderr)
        typo = self.openstack('flavor create typo --property hw:cpu_policy=x')
        self.assertEqual((0, ''), (typo.returncode, typo.stderr))
        self.assertIn(
            'needs Outfitter',
            self.openstack('flavor set tiny --validation strict').stderr,
        )
