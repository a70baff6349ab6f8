"""Outfitter's APIs before a stock compute host and a stock conductor."""

from tests import helpers
from tests.slow.cloud_sandbox import base


class MixedTest(base.StockCloudTestCase):
    def test_what_needs_the_plugin_is_refused_and_the_rest_works(self):
        helpers.run(*self.inside, 'outfitter-ironic-dbsync', 'upgrade')
        with (self.state.etc / 'ironic/ironic.conf').open('a') as file:
            file.write('[api]\nmiddleware = outfitter\n')
        self.configure('nova/api-paste.ini', 'nova/nova.conf')
        self.restart('nova-api', 'nova-metadata', 'ironic-api')

        self.check_compute()
        self.check_bare_metal()

        found = helpers.status(prefix=self.inside)
        for name in (
            'Deploy templates',
            'Device tags',
            'One-time-use devices',
        ):
            self.assertIn('Half enabled', found[name][1])

    def check_compute(self):
        self.boot_guest()
        self.openstack('server add network --tag db guest private')
        self.openstack('server reboot --hard --wait guest')
        self.assert_guest_gets_metadata()
        devices = self.data('server device list guest')
        self.assertEqual(
            {'web', 'db', None}, {device['Tag'] for device in devices}
        )
        self.assert_refused(
            'flavor set tiny --property hw:cpu_policy=dedicatd', 'Did you mean'
        )

        for line in (
            'server device set guest /dev/vda --tag root',
            'otu device clean sandbox-pci 0000:81:00.0',
        ):
            self.assert_refused(line, 'outfitter-nova-compute')
        self.assertEqual(devices, self.data('server device list guest'))
        self.assertRegex(
            self.attempt('otu device list').stderr,
            'do not run outfitter-nova-compute: .*sandbox-pci',
        )

    def check_bare_metal(self):
        self.openstack(
            f'baremetal deploy template create CUSTOM_SMT --alias CUSTOM_SAFE '
            f"--steps '{base.BIOS}'"
        )
        self.request('node-0', 'CUSTOM_SAFE')
        for line in ('node deploy node-0', 'deploy plan show node-0'):
            self.assert_refused(
                f'baremetal {line}', "does not have Outfitter's hook"
            )
        self.deploy('node-0', 'CUSTOM_SMT')
