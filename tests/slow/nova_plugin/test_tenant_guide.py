"""Each command of the tenants' guide, by a user who is not an admin."""

import os
import tempfile
import unittest

from cloud_sandbox import process
from tests import helpers
from tests import manual


class TenantGuideTest(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        for command in (
            'volume delete data-1',
            'port delete web-1',
            'server delete --wait web old-web',
        ):
            self.addCleanup(
                self.shell, f'openstack {command}', helpers.attempt
            )

    def shell(self, line, run=helpers.run):
        environment = os.environ | {'OS_CLOUD': 'demo'}
        return run('sh', '-c', line, cwd=self.folder, env=environment)

    def test_tenant_can_run_every_command(self):
        commands = manual.commands('tenants')
        self.assertEqual(12, len(commands))
        for command in commands:
            output = self.shell(
                command.replace('debian', 'tiny').replace('medium', 'tiny')
            )
            if 'device list' in command:
                self.assertIn('database', output)
                self.assertIn('frontend', output)
            elif 'add volume' in command:
                process.wait_until(self.is_attached, 'the volume is attached')

    def is_attached(self):
        return 'in-use' in self.shell('openstack volume show data-1 -c status')
