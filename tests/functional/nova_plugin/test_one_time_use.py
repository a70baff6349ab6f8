import json
import re
from unittest import mock

from keystoneauth1 import exceptions as keystone_exceptions
from nova.tests.fixtures import libvirt as fakelibvirt

from tests.functional.nova_plugin import base

CLASS = 'CUSTOM_NVME'
DEVICES = ('0000:81:00.0', '0000:81:01.0')


class DevicesTestCase(base.NovaTestCase):
    """One host with two devices."""

    ADDITIONAL_FILTERS = ['PciPassthroughFilter']

    def setUp(self):
        spec = {
            'vendor_id': fakelibvirt.PCI_VEND_ID,
            'product_id': fakelibvirt.PCI_PROD_ID,
            'resource_class': CLASS,
            'one_time_use': True,
        }
        alias = {'name': 'nvme', 'resource_class': CLASS}
        self.flags(
            group='pci',
            alias=[json.dumps(alias)],
            device_spec=[json.dumps(spec)],
            report_in_placement=True,
        )
        self.flags(pci_in_placement=True, group='filter_scheduler')
        self.flags(allow_resize_to_same_host=True)
        super().setUp()
        for name in (
            'nova.pci.utils.is_physical_function',
            'nova.virt.libvirt.LibvirtDriver.migrate_disk_and_power_off',
        ):
            self.enterContext(mock.patch(name, return_value='{}'))
        self.start_compute(
            pci_info=fakelibvirt.HostPCIDevicesInfo(
                num_pci=len(DEVICES), num_pfs=0, num_vfs=0
            )
        )
        self.host = self.computes['compute1']
        self.flavor = self._create_flavor(
            extra_spec={'pci_passthrough:alias': 'nvme:1'}
        )

    def boot(self, flavor=None, expected_state='ACTIVE'):
        return self._create_server(
            flavor_id=flavor or self.flavor,
            networks=[],
            expected_state=expected_state,
        )

    def devices_of(self, server):
        """Ask the hypervisor, which knows nothing of reservations."""
        libvirt = self.host.driver._host.get_connection()
        config = libvirt.lookupByUUIDString(server['id'])._def['devices']
        return [
            '{domain}:{bus}:{slot}.{function}'.format(**address).replace(
                '0x', ''
            )
            for address in config['hostdevs']
        ]

    def reserved(self):
        return {
            device
            for device in DEVICES
            if self._get_provider_inventory(
                self._get_provider_uuid_by_name(f'compute1_{device}')
            )[CLASS]['reserved']
        }

    def reserve(self, device, amount=1):
        self._reserve_placement_resource(f'compute1_{device}', CLASS, amount)

    def resize_beside_a_dirty_device(self):
        """Return the dirty device, and those that the server ends up with."""
        dirty = DEVICES[0]
        self.reserve(dirty)
        server = self.boot(self._create_flavor())
        self._resize_server(server, self.flavor)
        return dirty, self.devices_of(server)

    def boot_while_every_device_is_reserved_before_the_claim(self, state):
        claim = self.host.manager.rt.instance_claim

        def late(*args, **kwargs):
            for device in DEVICES:
                self.reserve(device)
            return claim(*args, **kwargs)

        with mock.patch.object(self.host.manager.rt, 'instance_claim', late):
            return self.boot(expected_state=state)


class StockTest(DevicesTestCase):
    PLUGINS = False

    def test_stock_resizes_onto_a_dirty_device(self):
        dirty, given = self.resize_beside_a_dirty_device()
        self.assertEqual([dirty], given)

    def test_stock_boots_on_a_device_that_was_reserved_meanwhile(self):
        server = self.boot_while_every_device_is_reserved_before_the_claim(
            'ACTIVE'
        )
        self.assertEqual(1, len(self.devices_of(server)))


class GuardTest(DevicesTestCase):
    def test_device_is_not_reissued_until_the_operator_frees_it(self):
        used = []
        for _ in DEVICES:
            server = self.boot()
            used += self.devices_of(server)
            self._delete_server(server)
            self._run_periodics()
            self.assertEqual(set(used), self.reserved())
        self.assertCountEqual(DEVICES, used)
        self.boot(expected_state='ERROR')

        self.reserve(used[0], 0)
        self.assertEqual(used[:1], self.devices_of(self.boot()))

    def test_resize_never_claims_a_dirty_device(self):
        dirty, given = self.resize_beside_a_dirty_device()
        self.assertEqual({*DEVICES} - {dirty}, set(given))
        self.assertEqual({*DEVICES}, self.reserved())

    def test_device_that_was_reserved_meanwhile_is_refused(self):
        self.boot_while_every_device_is_reserved_before_the_claim('ERROR')
        self.assertIn('no clean one-time-use', self.stdlog.logger.output)

    def test_claim_that_cannot_be_recorded_fails_and_strands_nothing(self):
        client = self.host.manager.reportclient
        put = client.put

        def failing(url, *args, **kwargs):
            if re.search('/inventories$', url):
                raise keystone_exceptions.ConnectFailure()
            return put(url, *args, **kwargs)

        with mock.patch.object(client, 'put', failing):
            self.boot(expected_state='ERROR')

        self.assertEqual(set(), self.reserved())
        self.assertCountEqual(
            DEVICES, [self.devices_of(self.boot())[0] for _ in DEVICES]
        )
