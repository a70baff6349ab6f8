"""What the tests of one-time-use devices share. The devices are simulated."""

import json
import shutil
from unittest import mock
from urllib import parse

import nova.conf
from nova.scheduler.client import report
from nova.tests.fixtures import libvirt as fakelibvirt
from nova.tests.functional.libvirt import base as libvirt_base

from nova_plugin.one_time_use import keeper
from nova_plugin.one_time_use import ledger
from nova_plugin.one_time_use import placement
from nova_plugin.one_time_use.cleaners import base as cleaners
from nova_plugin.one_time_use.cleaning import notifications
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.cleaning import service
from tests import machines
from tests.functional.nova_plugin import base

CLASS = 'CUSTOM_NVME'
NEW = {'X_Outfitter_API_Version': '1.2'}
PF_PORT = libvirt_base.LibvirtNeutronFixture.network_4_port_pf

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
    return {x: y for x, y in (entry | changes).items() if y is not None}


def addresses_in(domain):
    return [
        '{domain}:{bus}:{slot}.{function}'.format(**x).replace('0x', '')
        for x in domain._def['devices']['hostdevs']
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
        #: Who has left data on each piece of hardware.
        self.dirt = {}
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
        if self.dirt.get(hardware, server) != server:
            self.leaks.append(hardware)
        self.dirt[hardware] = server

    def erased(self, address):
        self.dirt.pop(self.hardware[address], None)


class Eraser(cleaners.Cleaner):
    """Stands for the hardware's erase."""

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


class OtuTestCase(base.NovaTestCase):
    ADDITIONAL_FILTERS = ['PciPassthroughFilter', 'NUMATopologyFilter']
    PCI_IN_PLACEMENT = True

    def setUp(self):
        # Without Placement's help, only its ids can find a device.
        ids = {
            'vendor_id': fakelibvirt.PCI_VEND_ID,
            'product_id': _PRODUCTS['PCI'],
        }
        aliases = [
            {'name': x, 'resource_class': y, 'live_migratable': 'yes'}
            | ({} if self.PCI_IN_PLACEMENT else ids)
            for x, y in (('nvme', CLASS), ('other', 'CUSTOM_OTHER'))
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
        self.flags(device_detach_timeout=1, group='libvirt')
        super().setUp()
        self.neutron = self.useFixture(
            libvirt_base.LibvirtNeutronFixture(self)
        )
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
        """Plug devices in. Unless they are named, each is a new one."""
        info = fakelibvirt.HostPCIDevicesInfo(
            num_pci=count * (kind == 'PCI'),
            num_pfs=count * (kind != 'PCI'),
            num_vfs=count * (kind != 'PCI'),
            bus=bus,
        )
        model = f'{fakelibvirt.PCI_VEND_ID}:{_PRODUCTS[kind]}'
        for index, address in enumerate(
            x.address for x in info.devices.values()
        ):
            name = names[index] if names else address
            self.observer.hardware[address] = name
            shutil.rmtree(self.machine.folder(address), ignore_errors=True)
            self.machine.plug(address, model, f'S-{name}' if serials else None)
        return info

    def start(self, host='compute1', specs=None, **hardware):
        self.configure(specs or [spec(hardware.get('kind', 'PCI'))])
        hardware.setdefault('bus', 0x80 + int(host[-1]))
        self.start_compute(
            host,
            pci_info=self.hardware(**hardware),
            libvirt_version=10_000_000,
            qemu_version=8_002_002,
        )

    def configure(self, specs):
        self.flags(device_spec=list(map(json.dumps, specs)), group='pci')

    def restart(self, host='compute1', specs=None, **hardware):
        if specs is not None:
            self.configure(specs)
        if hardware:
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

    def try_boot(self, flavor=None):
        body = self._build_server(
            flavor_id=flavor or self.flavor, networks='none'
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
        steering = tracker.pci_tracker.steering

        def late(instance, *args):
            for address in self.allocated({'id': instance}):
                action(address)
            return steering(instance, *args)

        return mock.patch.object(tracker.pci_tracker, 'steering', late)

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
        port = self.neutron.create_port({'port': dict(port)})['port']
        plain = self._create_flavor(vcpu=1)
        return self.boot(plain, state, [{'port': port['id']}])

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
                    x['event_type']
                    for x in self.notifier.versioned_notifications[before:]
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
            x['name'].partition('_')[2].lower(): x['uuid']
            for x in self._get_all_providers()
            if '_' in x['name']
        }

    def reserved(self):
        return {
            address
            for address, uuid in self.providers().items()
            for x in self._get_provider_inventory(uuid).values()
            if x['reserved']
        }

    def allocated(self, server):
        held = self._get_allocations_by_server_uuid(server['id'])
        return [x for x, y in self.providers().items() if y in held]

    def reserve(self, address, amount=1):
        """Do as an operator would."""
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
        return service.Service(
            keeper.Keeper(self.ledger(host), client), found, 3, delay
        )

    def clean(self, **options):
        """Run each host's cleaner once."""
        for host in self.computes:
            cleaner = self.cleaner(host, **options)
            for device in cleaner.due():
                cleaner.attend(device)
            notifications.send(self.ledger(host), host)

    def otu(self, method, path='', body=None, status=200, **options):
        response = self.request(
            method, f'otu-devices{path}', body, **NEW, **options
        )
        self.assertEqual(status, response.status_code, response.text)
        return response.json()

    def states(self):
        listed = self.otu('GET')['otu_devices']
        return {x['address']: x['state'] for x in listed}

    def show(self, address, host='compute1'):
        return self.otu('GET', f'/{host}/{address}')['otu_device']

    def assert_nothing_leaked_or_stranded(self):
        """With no server left, the cleaner alone brings every device back."""
        self.assertEqual([], self.observer.leaks)
        for server in self.api.get_servers():
            self.delete(server)
        self.audit()
        self.clean()
        self.assertEqual({'available'}, set(self.states().values()))
        self.assertEqual(set(), self.reserved())
        self.assertEqual({}, self.observer.dirt)
        self.assertEqual([], self.observer.leaks)
