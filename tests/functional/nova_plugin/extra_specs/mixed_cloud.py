"""A cloud of unlike hosts, whose real scheduler judges what is said of it.

The hypervisors, their PCI devices and the bare metal nodes are simulated.
"""

import copy
import json
import logging
import time
from unittest import mock
import uuid

from nova import context
from nova import objects
from nova.tests.fixtures import libvirt as fakelibvirt
from nova.tests.functional import integrated_helpers
from nova.tests.functional.api import client
from nova.virt import fake

from osc_plugin import flavors
from tests import clients
from tests.functional.nova_plugin.base import NovaTestCase

IMAGE = '155d900f-4e14-4e4c-a73d-069cbf4541e6'
METAL = {
    'resources:CUSTOM_METAL': '1',
    **{f'resources:{name}': '0' for name in ('VCPU', 'MEMORY_MB', 'DISK_GB')},
}
PINNED = {'hw:cpu_policy': 'dedicated'}
_DEVICE = {
    'vendor_id': fakelibvirt.PCI_VEND_ID,
    'product_id': fakelibvirt.PCI_PROD_ID,
}


class BareMetalDriver(fake.FakeDriver):
    """Reports its nodes as Nova's driver for Ironic does."""

    NODES = {'node-uefi': 'uefi', 'node-bios': 'bios'}

    def init_host(self, host):
        self._host = host
        self._set_nodes(list(self.NODES))
        self.reserved = set()

    def get_nodenames_by_uuid(self, refresh=False):
        return {self._uuid_of(node): node for node in self._nodes}

    def _uuid_of(self, node):
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, node))

    def get_available_resource(self, nodename):
        return super().get_available_resource(nodename) | {
            'uuid': self._uuid_of(nodename),
            'hypervisor_type': 'ironic',
            'stats': {'boot_mode': self.NODES[nodename]},
            'numa_topology': None,
            **dict.fromkeys(('vcpus', 'memory_mb', 'local_gb'), 0),
        }

    def update_provider_tree(self, provider_tree, nodename, allocations=None):
        inventory = {
            **dict.fromkeys(('total', 'min_unit', 'max_unit', 'step_size'), 1),
            'reserved': int(nodename in self.reserved),
            'allocation_ratio': 1.0,
        }
        provider_tree.update_inventory(nodename, {'CUSTOM_METAL': inventory})


class CloudTestCase(NovaTestCase, integrated_helpers.PlacementHelperMixin):
    ADDITIONAL_FILTERS = [
        'AggregateInstanceExtraSpecsFilter',
        'AggregateMultiTenancyIsolation',
        'NUMATopologyFilter',
        'PciPassthroughFilter',
    ]
    PCI_IN_PLACEMENT = True

    def setUp(self):
        alias = {'name': 'nvme', 'resource_class': 'CUSTOM_NVME', **_DEVICE}
        self.flags(
            group='pci', alias=[json.dumps(alias)], report_in_placement=True
        )
        self.flags(
            group='filter_scheduler', pci_in_placement=self.PCI_IN_PLACEMENT
        )
        super().setUp()
        # Nova's fixtures would spend a third of the time on debug messages.
        logging.disable(logging.DEBUG)
        self.addCleanup(logging.disable, logging.NOTSET)
        # The fake libvirt gives kilobytes where the real one gives megabytes.
        self.stub_out(
            'nova.virt.libvirt.host.Host.get_memory_mb_total', lambda _: 16384
        )
        self.nova = connect(self)

    def hypervisor(
        self, name, nodes=1, cores=2, dedicated=None, shared=None, **hardware
    ):
        """Start a host with 16 GB, and two threads a core."""
        self.flags(
            group='compute', cpu_dedicated_set=dedicated, cpu_shared_set=shared
        )
        device = {**_DEVICE, 'resource_class': 'CUSTOM_NVME'}
        self.flags(group='pci', device_spec=[json.dumps(device)])
        info = fakelibvirt.HostInfo(nodes, 1, cores, 2, 16 * 2**20)
        if pages := hardware.get('gigabyte_pages'):
            for cell in info.numa_topology.cells:
                small = (cell.memory - pages * 2**20) // 4
                cell.mempages = fakelibvirt.create_mempages(
                    [(4, small), (2**20, pages)]
                )
        devices = fakelibvirt.HostPCIDevicesInfo(
            num_pci=hardware.get('devices', 0), num_pfs=0, num_vfs=0
        )
        self.start_compute(name, host_info=info, pci_info=devices)
        # The hosts share one configuration, which the next will change.
        driver = self.computes[name].driver
        for method in ('_get_pcpu_available', '_get_vcpu_available'):
            cpus = getattr(driver, method)()
            setattr(driver, method, cpus.copy)

    def bare_metal(self):
        with (
            mock.patch(
                'nova.virt.driver.load_compute_driver',
                lambda api, name: BareMetalDriver(api),
            ),
            mock.patch.dict(
                'nova.service.SERVICE_MANAGERS',
                {'nova-compute': 'nova.compute.manager.ComputeManager'},
            ),
        ):
            self.metal = self.start_service('compute', host='metal')

    def aggregate(self, name, hosts, zone=None, **metadata):
        made = self.api.post_aggregate(
            {'aggregate': {'name': name, 'availability_zone': zone}}
        )
        for host in hosts:
            self.api.add_host_to_aggregate(made['id'], host)
        if metadata:
            self.api.api_post(
                f'/os-aggregates/{made["id"]}/action',
                {'set_metadata': {'metadata': metadata}},
            )
        return made

    def add_trait(self, host, trait):
        provider = self._get_provider_uuid_by_name(host)
        self.placement.put(f'/traits/{trait}', {}, version='1.6')
        traits = self._get_provider_traits(provider)
        self._set_provider_traits(provider, [*traits, trait])

    def flavor(self, specs=None, vcpus=1, ram=512, disk=1, **fields):
        """Store a flavor, whether its specs are valid or not."""
        name = uuid.uuid4().hex
        objects.Flavor(
            context.get_admin_context(),
            **{'name': name, 'flavorid': name, 'extra_specs': specs or {}},
            **{'vcpus': vcpus, 'memory_mb': ram, 'root_gb': disk},
            **{'is_public': True, **fields},
        ).create()
        return name

    def image(self, min_ram=0, **properties):
        image = copy.deepcopy(self.glance.images[IMAGE])
        image |= {'id': str(uuid.uuid4()), 'min_ram': min_ram}
        image['properties'] = properties
        return self.glance.create(None, image)['id']

    def explain(self, flavor, **options):
        return flavors.Explanation.of(self.nova, flavor, **options)

    def capacity(self, flavor, **options):
        return flavors.Capacity.of(self.nova, flavor, **options)

    def boot(self, flavor, image_id=None, availability_zone=None):
        """Return the server if it has started, and otherwise None."""
        body = self._build_server(
            image_uuid=image_id or self.plain_image,
            flavor_id=flavor,
            networks='none',
            az=availability_zone,
        )
        try:
            server = self.api.post_server({'server': body})
        except client.OpenStackApiException as error:
            self.assertIn(error.response.status_code, (400, 403))
            return None
        deadline = time.monotonic() + 60
        while (server := self.api.get_server(server['id']))[
            'status'
        ] == 'BUILD':
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
        return server if server['status'] == 'ACTIVE' else None

    def delete(self, server):
        self._delete_server(server)

    def fill(self, flavor, **options):
        """Boot servers until one fails. Return those that have started."""
        servers = []
        while server := self.boot(flavor, **options):
            servers.append(server)
        return servers

    @property
    def plain_image(self):
        if not hasattr(self, '_plain_image'):
            self._plain_image = self.image()
        return self._plain_image


def connect(test, user='admin', roles='admin,member,reader'):
    """Return the SDK's compute proxy for a test's API."""
    headers = {
        'X-Auth-User': user,
        'X-Auth-Project-Id': test.api.project_id,
        'X-Roles': roles,
    }
    transport = clients.Transport(test.api_fixture.app(), headers)
    return clients.connect(transport).compute
