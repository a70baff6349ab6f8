"""With Outfitter installed but not enabled, the cloud is a stock one."""

from importlib import metadata
import re
import tempfile

import tests
from tests import helpers
from tests.slow.cloud_sandbox import base

NEEDING_THE_PLUGINS = (
    'baremetal deploy drift list',
    'baremetal deploy plan show node-0',
    'baremetal deploy template create CUSTOM_B --alias CUSTOM_C --steps []',
    'baremetal deploy template disable CUSTOM_A --resource-class baremetal',
    'baremetal deploy template enable CUSTOM_A --resource-class baremetal',
    'baremetal deploy template set CUSTOM_A --alias CUSTOM_B',
    'extra spec list',
    'extra spec show hw:cpu_policy',
    'flavor capacity tiny',
    'flavor create new --validation strict',
    'flavor explain tiny',
    'flavor set tiny --validation strict',
    'flavor validate --all',
    'otu device clean sandbox-pci 0000:81:00.0',
    'otu device history',
    'otu device list',
    'otu device release sandbox-pci 0000:81:00.0 --reason Clean',
    'otu device retire sandbox-pci 0000:81:00.0 --reason Worn',
    'otu device show sandbox-pci 0000:81:00.0',
    'server device list guest',
    'server device set guest /dev/vda --tag root',
    'server device unset guest /dev/vda --tag',
)


class StockTest(base.StockCloudTestCase):
    def test_stock_cloud_runs_no_plugin_and_our_tools_say_so(self):
        self.boot_guest()
        self.openstack('server add network --tag web guest private')
        typo = self.attempt('flavor create typo --property hw:cpu_policy=x')
        self.assertEqual((0, ''), (typo.returncode, typo.stderr))
        self.openstack(
            f"baremetal deploy template create CUSTOM_A --steps '{base.BIOS}'"
        )
        self.openstack('baremetal deploy template show CUSTOM_A')

        for line in NEEDING_THE_PLUGINS:
            self.assert_refused(line, 'needs Outfitter API')
        (agent,) = self.data('outfitter service list --check')
        self.assertEqual('off', agent['Status'])
        commands = metadata.entry_points(group='openstack.outfitter.v1').names
        self.assertEqual(
            {'outfitter_service_list', 'server_device_cloud-config'},
            {
                name
                for name in commands
                if name.replace('_', ' ') not in str(NEEDING_THE_PLUGINS)
            },
        )

        tempest = helpers.attempt(
            *self.inside,
            *('tempest', 'run', '--config-file', '/etc/tempest/tempest.conf'),
            *('--regex', r'^tempest_plugin\.'),
            cwd=self.enterContext(tempfile.TemporaryDirectory()),
        )
        outcomes = re.findall(r'^\{\d+\} .* \.\.\. (.*)', tempest.stdout, re.M)
        modules = list((tests.ROOT / 'tempest_plugin').rglob('test_*.py'))
        self.assertEqual(len(modules), len(outcomes), tempest.stdout)
        for outcome in outcomes:
            self.assertRegex(outcome, r'SKIPPED: \[outfitter_\w+\] \w+ is off')
