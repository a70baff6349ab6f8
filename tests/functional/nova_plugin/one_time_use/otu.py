"""What the tests of one-time-use devices share. The devices are simulated."""

import contextlib
import json
from unittest import mock
from urllib import parse

from nova import context
from nova import objects
import nova.conf
from nova.scheduler.client import report
from nova.tests.fixtures import libvirt as fakelibvirt
from nova.tests.functional.api import client
from nova.tests.functional.libvirt.base import LibvirtNeutronFixture

from nova_plugin import compat
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaning import notifications
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.cleaning import service
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store import placement
from nova_plugin.one_time_use.tracker import operations
from tests import machines
from tests.functional.nova_plugin.base import NovaTestCase

CLASS = 'CUSTOM_NVME'
PF_PORT = LibvirtNeutronFixture.network_4_port_pf

_PRODUCTS = {
    'PCI': fakelibvirt.PCI_PROD_ID,
    'PF': fakelibvirt.PF_PROD_ID,
    'VF': fakelibvirt.VF_PROD_ID,
}


def spec(kind='PCI', **changes):
    """Return an entry of device_spec. None removes a key."""
    entry = {
        'vendor_id': fakelibvirt.PCI_VEND_ID,
        'product_id': _PRODUCTS[kind],
        'one_time_use': True,
    }
    if kind == 'PCI':
        entry |= {'resource_class': CLASS, 'live_migratable': 'yes'}
    else:
        entry['physical_network'] = 'physnet4'
    return {
        key: value
        for key, value in (entry | changes).items()
        if value is not None
    }


def addresses_in(domain):
    return [
        '{domain}:{bus}:{slot}.{function}'.format(**hostdev).replace('0x', '')
        for hostdev in domain._def['devices']['hostdevs']
    ]


def _power_off(driver, context, instance, *args, **kwargs):
    driver._destroy(instance)
    return '{}'


def _undefine_if_moved(driver, context, instance, network_info):
    if instance.host != driver._host.get_hostname():
        driver._undefine_domain(instance)


class Observer:
    """Sees what each guest is started with. It knows nothing of the ledger."""

    def __init__(self, test):
        #: The hardware at each address. No two hosts share an address.
        self.hardware = {}
        #: The server whose data is on each piece of hardware.
        self.data_of = {}
        self.leaks = []
        for owner, name in (
            (fakelibvirt.Domain, 'createWithFlags'),
            (fakelibvirt.Domain, 'attachDeviceFlags'),
            (fakelibvirt.Connection, 'createXML'),
        ):
            test.enterContext(
                mock.patch.object(
                    owner, name, self._watching(getattr(owner, name))
                )
            )

    def _watching(self, method):
        def call(target, *args, **kwargs):
            result = method(target, *args, **kwargs)
            is_domain = isinstance(target, fakelibvirt.Domain)
            domain = target if is_domain else result
            for address in addresses_in(domain):
                self._used(self.hardware[address], domain.UUIDString())
            return result

        return call

    def _used(self, hardware, server):
        if self.data_of.get(hardware, server) != server:
            self.leaks.append(hardware)
        self.data_of[hardware] = server

    def erased(self, address):
        self.data_of.pop(self.hardware[address], None)


class Eraser(base.Cleaner):
    """Simulates the hardware's erase."""

    def __init__(self, test):
        self._test = test
        self.calls = []
        #: Called with each job, before the erase.
        self.before = lambda job: None

    def clean(self, job):
        address = job.device.address
        self.calls.append(address)
        self.before(job)
        if address in self._test.devices_in_guests():
            self._test.observer.leaks.append(f'{address}, erased in a guest')
        self._test.observer.erased(address)
        job.methods.append('eraser')


class OtuTestCase(NovaTestCase):
    ADDITIONAL_FILTERS = ['PciPassthroughFilter', 'NUMATopologyFilter']
    PCI_IN_PLACEMENT = True
    NEEDS_THE_FLAG = True

    def setUp(self):
        if self.NEEDS_THE_FLAG and not compat.HAS_ONE_TIME_USE:
            self.skipTest('This release of Nova has no one_time_use flag.')
        # Without Placement's help, only its ids can find a device.
        ids = {
            'vendor_id': fakelibvirt.PCI_VEND_ID,
            'product_id': _PRODUCTS['PCI'],
        }
        aliases = [
            {
                'name': name,
                'resource_class': resource_class,
                'live_migratable': 'yes',
            }
            | ({} if self.PCI_IN_PLACEMENT else ids)
            for name, resource_class in (
                ('nvme', CLASS),
                ('other', 'CUSTOM_OTHER'),
            )
        ]
        self.flags(
            group='pci',
            alias=list(map(json.dumps, aliases)),
            report_in_placement=True,
        )
        self.flags(
            group='filter_scheduler', pci_in_placement=self.PCI_IN_PLACEMENT
        )
        self.flags(allow_resize_to_same_host=True)
        super().setUp()
        self.neutron = self.useFixture(LibvirtNeutronFixture(self))
        self.enterContext(
            mock.patch(
                'nova.pci.utils.is_physical_function', return_value=True
            )
        )
        # The fixtures know neither how a guest leaves its source, nor which
        # host they are on.
        for name, stand_in in {
            'migrate_disk_and_power_off': _power_off,
            '_cleanup_resize': _undefine_if_moved,
        }.items():
            self.stub_out(f'nova.virt.libvirt.LibvirtDriver.{name}', stand_in)
        self.stub_out(
            'nova.tests.fixtures.libvirt.Domain.migrateToURI3',
            lambda *args, **kwargs: self._migrate_domain(*args, **kwargs),
        )
        privileged.CONTEXT.set_client_mode(False)
        self.addCleanup(privileged.CONTEXT.set_client_mode, True)
        self.machine = machines.Machine(self)
        self.observer = Observer(self)
        self.eraser = Eraser(self)
        self.flavor = self.flavor_for('nvme:1')

    def _migrate_domain(self, domain, destination, params, flags):
        xml = params['destination_xml']
        self.libvirt_of(parse.urlparse(destination).netloc).createXML(xml, 0)
        domain.complete_job()
        domain.destroy()
        domain.undefine()

    def flavor_for(self, aliases, **specs):
        return self._create_flavor(
            vcpu=1,
            memory_mb=64,
            extra_spec={'pci_passthrough:alias': aliases, **specs},
        )

    def hardware(self, count=2, bus=0x81, kind='PCI', names=(), serials=False):
        """Plug devices in. Unless they are named, each is a new one.

        :param serials: True makes them NVMe drives. 'vpd' gives cards one.
        """
        info = fakelibvirt.HostPCIDevicesInfo(
            num_pci=count * (kind == 'PCI'),
            num_pfs=count * (kind != 'PCI'),
            num_vfs=count * (kind != 'PCI'),
            bus=bus,
        )
        model = f'{fakelibvirt.PCI_VEND_ID}:{_PRODUCTS[kind]}'
        for index, device in enumerate(info.devices.values()):
            address = device.address
            name = names[index] if names else address
            if self.observer.hardware.get(address) != name:
                self.machine.unplug(address)
            self.observer.hardware[address] = name
            serial = f'S-{name}'
            if serials == 'vpd':
                device.vpd_fields = {'readonly': {'serial_number': serial}}
                device.generate_xml()
            self.machine.plug(
                address, model, serial if serials is True else None
            )
        return info

    def start(self, host='compute1', specs=None, release=True, **hardware):
        """Start a host, and release its new devices."""
        self.configure(specs or [spec(hardware.get('kind', 'PCI'))])
        hardware.setdefault('bus', 0x80 + int(host[-1]))
        self.start_compute(
            host,
            pci_info=self.hardware(**hardware),
            libvirt_version=10_000_000,
            qemu_version=8_002_002,
        )
        if release:
            self.release_new(host)

    def release_new(self, host='compute1'):
        if devices := getattr(
            self.computes[host].manager, 'otu_devices', None
        ):
            devices.act_on_new(operations.Release(None, 'Never used'))

    def configure(self, specs):
        self.flags(device_spec=list(map(json.dumps, specs)), group='pci')

    def restart(self, host='compute1', specs=None, **hardware):
        """Restart the service or, to change its hardware, the machine."""
        if specs is not None:
            self.configure(specs)
        if hardware:
            self.machine.reboot()
            self.libvirt_of(host).pci_info = self.hardware(**hardware)
        # Each service has a cache of its own, but here they share one.
        report.report_client_singleton().clear_provider_cache()
        self.restart_compute_service(host)

    def libvirt_of(self, host):
        return self.computes[host].driver._host.get_connection()

    def boot(self, flavor=None, state='ACTIVE', networks='none', **options):
        return self._create_server(
            flavor_id=flavor or self.flavor,
            networks=networks,
            expected_state=state,
            **options,
        )

    def try_boot(self, flavor=None, networks='none'):
        body = self._build_server(
            flavor_id=flavor or self.flavor, networks=networks
        )
        return self.at_rest(self.api.post_server({'server': body}))

    def at_rest(self, server):
        """Wait for an operation to end, however it does."""

        def check():
            found = self.api.get_server(server['id'])
            self.assertNotEqual('BUILD', found['status'])
            self.assertIsNone(found['OS-EXT-STS:task_state'])

        self._wait_for_assert(check, max_retries=300, sleep=0.05)
        return self.api.get_server(server['id'])

    def before_the_claim(self, action, host='compute1'):
        """Act after the scheduler has chosen. The action gets the device."""
        tracker = self.computes[host].manager.rt
        restricted = tracker.pci_tracker.restricted

        def late(instance, *args):
            for address in self.allocated({'id': instance}):
                action(address)
            return restricted(instance, *args)

        return mock.patch.object(tracker.pci_tracker, 'restricted', late)

    def placement_calls(self, effect):
        """Have effect(method, url, call) make each of our requests."""
        request = placement.Placement._request
        return mock.patch.object(
            placement.Placement,
            '_request',
            lambda this, method, url, *body: effect(
                method, url, lambda: request(this, method, url, *body)
            ),
        )

    def boot_with_port(self, state='ACTIVE', port=PF_PORT):
        server = self.try_boot_with_port(port)
        self.assertEqual(state, server['status'])
        return server

    def try_boot_with_port(self, port=PF_PORT):
        port = self.neutron.create_port({'port': dict(port)})['port']
        plain = self._create_flavor(vcpu=1)
        return self.try_boot(plain, [{'port': port['id']}])

    def try_start(self, server):
        with contextlib.suppress(client.OpenStackApiException):
            self.api.post_server_action(server['id'], {'os-start': None})
        return self.at_rest(server)['status']

    def use(self, boot=None):
        """Leave a device dirty, and return its address."""
        server = (boot or self.boot)()
        (address,) = self.devices_of(server)
        self.delete(server)
        return address

    def delete(self, server):
        before = len(self.notifier.versioned_notifications)
        self._delete_server(server)
        self._wait_for_assert(
            lambda: self.assertIn(
                'instance.delete.end',
                [
                    sent['event_type']
                    for sent in self.notifier.versioned_notifications[before:]
                ],
            )
        )

    def devices_of(self, server):
        host = self.api.get_server(server['id'])['OS-EXT-SRV-ATTR:host']
        domain = self.libvirt_of(host).lookupByUUIDString(server['id'])
        return addresses_in(domain)

    def devices_in_guests(self):
        return {
            address
            for host in self.computes
            for domain in list(self.libvirt_of(host)._vms.values())
            for address in addresses_in(domain)
        }

    def providers(self):
        return {
            provider['name'].partition('_')[2].lower(): provider['uuid']
            for provider in self._get_all_providers()
            if '_' in provider['name']
        }

    def reserved(self):
        return {
            address
            for address, uuid in self.providers().items()
            for inventory in self._get_provider_inventory(uuid).values()
            if inventory['reserved']
        }

    def allocated(self, server):
        held = self._get_allocations_by_server_uuid(server['id'])
        return [
            address
            for address, uuid in self.providers().items()
            if uuid in held
        ]

    def reserve(self, address, amount=1):
        """Set a provider's reserved amount, as an operator would."""
        url = f'/resource_providers/{self.providers()[address]}/inventories'
        body = self.placement.get(url, version='1.26').body
        for values in body['inventories'].values():
            values['reserved'] = amount
        self.assertEqual(
            200, self.placement.put(url, body, version='1.26').status
        )

    def poll(self):
        for compute in self.computes.values():
            compute.manager.otu_devices.poll()

    def audit(self):
        self._run_periodics()

    def ledger(self, host='compute1'):
        return ledger.Ledger(nova.conf.CONF.outfitter.device_ledger_path, host)

    def cleaner(self, host='compute1', addresses=('*:*:*.*',), delay=0):
        found = [
            profiles.Profile('test', [], addresses, {'e': self.eraser}, 600)
        ]
        privileged.configure(privileged.Setup(host, self.ledger(host), found))
        client = placement.Placement(report.SchedulerReportClient())
        return service.CleaningService(
            device_store.DeviceStore(self.ledger(host), client),
            found,
            3,
            delay,
        )

    def clean(self, **options):
        """Run each host's cleaner once."""
        for host in self.computes:
            cleaner = self.cleaner(host, **options)
            for device in cleaner.due():
                cleaner.process(device)
            notifications.send(self.ledger(host), host)

    def otu(
        self, method, path='', body=None, status=200, version='1.2', **options
    ):
        response = self.request(
            method,
            f'otu-devices{path}',
            body,
            X_Outfitter_API_Version=version,
            **options,
        )
        self.assertEqual(status, response.status_code, response.text)
        return response.json()

    def error_code(self, method, path, body=None, status=409):
        return self.otu(method, path, body, status, '1.5')['error_code']

    def states(self):
        listed = self.otu('GET')['otu_devices']
        return {device['address']: device['state'] for device in listed}

    def show(self, address, host='compute1'):
        path = f'/{host}/{address}'
        return self.otu('GET', path, version='1.5')['otu_device']

    def clean_quarantined(self):
        """Ask for a clean of each quarantined device, as an operator would."""
        for device in self.otu('GET', '?state=quarantined')['otu_devices']:
            path = f'/{device["host"]}/{device["id"]}'
            if device['present']:
                self.otu('POST', f'{path}/clean', status=202)
            else:
                self.otu('POST', f'{path}/release', {'reason': 'It is gone'})

    def fill(self, flavor=None):
        """Boot servers until one finds no device, and count the others."""
        count = 0
        while self.try_boot(flavor)['status'] == 'ACTIVE':
            count += 1
        return count

    def stop_and_delete_service(self, host='compute1'):
        compute = self.computes.pop(host)
        compute.stop()
        self.api.api_delete(f'/os-services/{compute.service_ref.uuid}')
        del self.compute_rp_uuids[host]
        compute.manager.reportclient.clear_provider_cache()

    def map_host(self, host='compute1'):
        objects.HostMapping(
            context.get_admin_context(),
            host=host,
            cell_mapping=self.cell_mappings['cell1'],
        ).create()

    def assert_nothing_leaked_or_stranded(self):
        """With no server left, the cleaner alone brings every device back."""
        self.assertEqual([], self.observer.leaks)
        for server in self.api.get_servers():
            self.delete(server)
        self.audit()
        self.clean()
        self.poll()
        self.assertEqual({'available'}, set(self.states().values()))
        self.assertEqual(set(), self.reserved())
        self.assertEqual({}, self.observer.data_of)
        self.assertEqual([], self.observer.leaks)
