"""A cloud in use gets the plugins and loses them, as the manual describes."""

from cloud_sandbox import catalog
from cloud_sandbox import process
from tests import helpers
from tests.slow.cloud_sandbox import base

AGENT = 'neutron-openvswitch-agent'
FILES = (
    'ironic/ironic.conf',
    'neutron/plugins/ml2/openvswitch_agent.ini',
    'nova/api-paste.ini',
    'nova/nova.conf',
    'nova/nova-compute.conf',
    'nova/nova-compute-pci.conf',
    'system/supervisord.conf',
)
SERVICES = (
    *(AGENT, 'nova-compute', 'nova-compute-pci', 'nova-api', 'nova-metadata'),
    *('ironic-conductor', 'ironic-api'),
)
WITH_DEVICE = 'server create --image tiny --flavor nvme --no-network --wait'


class ReversedTest(base.StockCloudTestCase):
    def holdings(self):
        template = self.data('baremetal deploy template show CUSTOM_SMT')
        return (
            self.data('server list -c ID -c Status -c Networks'),
            self.data('flavor list --long'),
            [template[key] for key in ('uuid', 'name', 'steps', 'extra')],
        )

    def reserved(self):
        return [
            self.data(f'resource provider inventory list {provider["uuid"]}')[
                0
            ]['reserved']
            for provider in self.data(
                'resource provider list --sort-column name'
            )
            if provider['name'].startswith(f'{catalog.PCI_HOST}_')
        ]

    def use_a_device(self):
        self.openstack(f'{WITH_DEVICE} brief')
        self.openstack('server delete --wait brief')

    def states(self):
        return sorted(
            device['State'] for device in self.data('otu device list')
        )

    def reboot_guest(self):
        self.openstack('server reboot --hard --wait guest')
        self.assert_guest_gets_metadata()

    def test_nothing_is_lost_and_dirty_devices_stay_reserved(self):
        self.boot_guest()
        self.openstack('flavor create typo --property hw:cpu_policy=dedicatd')
        self.openstack(
            'flavor create nvme --disk 1 '
            '--property pci_passthrough:alias=nvme:1'
        )
        self.openstack(f'{WITH_DEVICE} holder')
        self.use_a_device()
        self.openstack(
            f'baremetal deploy template create CUSTOM_SMT --extra by=us '
            f"--steps '{base.BIOS}'"
        )
        before = self.holdings()

        self.turn_on()
        self.assertEqual(before, self.holdings())
        self.use_the_plugins()
        reserved = self.reserved()
        self.assertEqual([0, 1, 1, 1], sorted(reserved))
        self.turn_off()

        self.assertEqual(before, self.holdings())
        self.assertEqual(reserved, self.reserved())
        self.reboot_guest()
        self.deploy('node-1', 'CUSTOM_SMT')
        self.openstack('baremetal node undeploy node-0 --wait')
        self.openstack(f'{WITH_DEVICE} last')
        self.assertNotEqual(0, self.attempt(f'{WITH_DEVICE} more').returncode)
        # What the plugins stored is there for whoever comes back.
        self.turn_on()
        self.assertEqual(
            {'frontend', None},
            {
                device['Tag']
                for device in self.data('server device list guest')
            },
        )
        template = self.data('baremetal deploy template show CUSTOM_SMT')
        self.assertEqual(['CUSTOM_SAFE'], template['aliases'])
        self.assertEqual(['dirty'] * 2 + ['in-use'] * 2, self.states())

    def turn_on(self):
        helpers.run(*self.inside, 'outfitter-ironic-dbsync', 'upgrade')
        helpers.run(*self.inside, 'outfitter-nova-dbsync', 'upgrade')
        self.configure(*FILES)
        self.restart(*SERVICES)
        found = helpers.status(prefix=self.inside)
        # With no cleaner, the devices stay dirty.
        self.assertEqual(
            'Half enabled. Start outfitter-device-cleaner.',
            found.pop('One-time-use devices')[1],
        )
        self.assertEqual([(0, 'On.')] * 4, list(found.values()))

    def use_the_plugins(self):
        (nic,) = (
            device
            for device in self.data('server device list guest')
            if device['MAC']
        )
        self.assertEqual(('web', 'pci'), (nic['Tag'], nic['Bus']))
        self.openstack(f'server device set guest {nic["ID"]} --tag frontend')
        self.reboot_guest()
        helpers.run(*self.inside, 'outfitter-metadata', 'status')
        self.assertIn(
            'Did you mean', self.attempt('flavor validate typo').stdout
        )
        self.openstack(
            'baremetal deploy template set CUSTOM_SMT --alias CUSTOM_SAFE'
        )
        self.deploy('node-0', 'CUSTOM_SAFE')
        self.use_a_device()
        process.wait_until(
            lambda: self.states() == ['available', 'dirty', 'dirty', 'in-use'],
            'the ledger has the devices that were used before it, and since',
        )

    def turn_off(self):
        helpers.run(*self.command, 'stop', AGENT)
        helpers.run(*self.inside, 'outfitter-metadata', 'cleanup')
        helpers.run(
            *(*self.inside, 'ovs-vsctl', 'add-br', 'br-meta'),
            *('--', 'set', 'Bridge', 'br-meta', 'datapath_type=netdev'),
        )
        self.configure(*FILES, stock=True)
        self.restart(*SERVICES)
        found = helpers.status(prefix=self.inside)
        self.assertIn(
            'Plain nova-compute', found.pop('One-time-use devices')[1]
        )
        self.assertEqual([(0, 'Off.')] * 4, list(found.values()))
