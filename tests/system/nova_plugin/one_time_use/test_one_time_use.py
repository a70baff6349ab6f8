"""The real cleaner, CLI and message queue. The devices are simulated."""

import contextlib
import http.client
import json
import os
import pathlib
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
import uuid

import openstack
from oslo_config import cfg
import oslo_messaging

from cloud_sandbox import catalog
from cloud_sandbox import process
from cloud_sandbox import supervisor
from cloud_sandbox.hardware import pci_devices
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.transitions import Event
from osc_plugin import resources
import tests
from tests import helpers

HOST = catalog.PCI_HOST
RABBITMQ = f'rabbit://openstack:{catalog.PASSWORD}@127.0.0.1/'
CLEANER = (
    *(sys.executable, '-m', 'cloud_sandbox.hardware.pci_host'),
    'outfitter-device-cleaner',
)


def otu(*words):
    return helpers.attempt('openstack', 'otu', 'device', *words)


class Listener:
    """Collects the notifications of devices from RabbitMQ."""

    filter_rule = oslo_messaging.NotificationFilter(event_type='^otu_device')

    def __init__(self, test):
        self._received = []
        transport = oslo_messaging.get_notification_transport(
            cfg.ConfigOpts(), RABBITMQ
        )
        test.addCleanup(transport.cleanup)
        listener = oslo_messaging.get_notification_listener(
            transport,
            [oslo_messaging.Target('nova', 'versioned_notifications')],
            [self],
            executor='threading',
            pool=uuid.uuid4().hex,
        )
        # With one thread, it takes the messages in the order of the queue.
        listener.start(override_pool_size=1)
        test.addCleanup(listener.wait)
        test.addCleanup(listener.stop)

    def info(self, context, publisher_id, event_type, payload, metadata):
        self._received.append((event_type, payload['nova_object.data']))

    def payloads(self, event_type, server):
        return [
            data
            for name, data in self._received
            if (name, data['instance_id']) == (event_type, server)
        ]


class OperatorTest(unittest.TestCase):
    """With the sandbox's cleaner stopped."""

    def setUp(self):
        self.cloud = self.enterContext(openstack.connect(cloud='admin'))
        services = supervisor.Supervisor(init_pid=1)
        services.stop('device-cleaner')
        self.addCleanup(services.start, ['device-cleaner'])

    def devices(self, state):
        return resources.OtuDevice.survey(self.cloud.compute, HOST, state)[0]

    def use_a_device(self):
        name = uuid.uuid4().hex
        flavor = self.cloud.create_flavor(name, 64, 1, 1)
        self.addCleanup(self.cloud.compute.delete_flavor, flavor)
        self.cloud.set_flavor_specs(
            flavor.id, {'pci_passthrough:alias': 'nvme:1'}
        )
        compute = self.cloud.compute
        server = compute.create_server(
            name=name,
            flavor_id=flavor.id,
            image_id=self.cloud.image.find_image('tiny').id,
            networks='none',
        )
        self.addCleanup(compute.delete_server, server)
        compute.wait_for_server(server, interval=0.5)
        (device,) = self.devices('in-use')
        self.assertIn(server.id, pci_devices.data(device.address).read_text())
        compute.delete_server(server)
        compute.wait_for_delete(server, interval=0.5)
        return device.address

    def test_sample_in_the_manual_cleans_and_returns_a_device(self):
        sample = self.enterContext(
            subprocess.Popen(
                [
                    sys.executable,
                    tests.ROOT / 'doc/source/samples/clean_on_delete.py',
                    RABBITMQ,
                    *(HOST, 'sh', '-c', f': >{pci_devices.ROOT}/$0.data'),
                ],
                stdout=subprocess.PIPE,
            )
        )
        self.addCleanup(sample.kill)
        self.assertEqual(b'Listening\n', sample.stdout.readline())

        address = self.use_a_device()

        device = resources.OtuDevice(host=HOST, id=address)
        process.wait_until(
            lambda: device.fetch(self.cloud.compute).state == 'available',
            'the host has seen reserved=0',
            60,
        )
        self.assertEqual('An operator set reserved=0.', device.reason)
        self.assertEqual('', pci_devices.data(address).read_text())

    def test_dry_run_once_clean_and_release(self):
        listener = Listener(self)
        address = self.use_a_device()
        process.wait_until(lambda: self.devices('dirty'), 'it is dirty', 60)
        (server,) = (device.instance_id for device in self.devices('dirty'))
        cleaner = (
            *(*CLEANER, '--config-file', '/etc/nova/nova.conf'),
            *('--config-file', '/etc/nova/nova-compute-pci.conf'),
        )
        self.assertIn(
            f'{address} dirty: would be cleaned with command, pci-reset',
            helpers.run(*cleaner, '--dry-run'),
        )
        (row,) = json.loads(otu('list', '--state=dirty', '-f', 'json').stdout)
        self.assertEqual(
            ['Host', 'Address', 'Resource Class', 'State', 'Since', 'Erased'],
            list(row),
        )

        helpers.run(*cleaner, '--once')

        self.assertEqual([], self.devices('dirty'))
        self.assertEqual('', pci_devices.data(address).read_text())

        result = otu('clean', HOST, address)
        self.assertEqual((0, ''), (result.returncode, result.stderr))
        result = otu('release', HOST, address, '--reason', 'Spare\x1b[2J')
        self.assertEqual(0, result.returncode)
        (warning,) = result.stderr.splitlines()
        self.assertIn(f'{address} was released, and is NOT erased', warning)
        self.assertIn(
            r'available Released: Spare\x1b[2J',
            otu('show', HOST, address).stdout,
        )
        self.assertEqual(
            f'Host {HOST} has no one-time-use device nothing.\n',
            otu('show', HOST, 'nothing').stderr,
        )
        # The code crosses the real message queue inside Nova's exception.
        refused = self.cloud.compute.post(
            f'/otu-devices/{HOST}/{address}/release',
            json={'reason': 'Again'},
            headers={'X-Outfitter-API-Version': '1.5'},
        )
        self.assertEqual(
            'outfitter.otu_device.already_available',
            refused.json()['error_code'],
        )
        refusal = otu('list', '--os-cloud', 'demo')
        self.assertIn('outfitter:otu-devices:index', refusal.stderr)
        self.assert_notified(listener, server)

    def assert_notified(self, listener, server):
        admin = self.cloud.current_user_id
        expected = [
            ('in-use', False, None),
            ('dirty', False, None),
            ('cleaning', False, None),
            ('returning', True, None),
            ('available', True, None),
            ('dirty', False, admin),
            ('returning', False, admin),
            ('available', False, None),
        ]

        def changes():
            return [
                (data['state'], data['erased'], data['user_id'])
                for data in listener.payloads('otu_device.update', server)
                if data['state'] != data['old_state']
            ]

        process.wait_until(
            lambda: len(changes()) >= len(expected), 'each has arrived', 60
        )
        self.assertEqual(expected, changes())
        (clean,) = listener.payloads('otu_device.clean.end', server)
        self.assertTrue(clean['erased'])

    def test_drive_that_was_unplugged_is_new_until_it_is_released(self):
        address = catalog.PCI_ADDRESSES[1]
        folder = pci_devices.ROOT / 'sys/bus/pci/devices' / address
        elsewhere = folder.rename(pci_devices.ROOT / uuid.uuid4().hex)
        shutil.copytree(elsewhere, folder)

        used = self.use_a_device()
        self.addCleanup(otu, 'release', HOST, used, '--reason', 'Tidying')
        self.addCleanup(pci_devices.data(used).write_text, '')

        # The host's audit notices, once a minute, unless a claim did before.
        process.wait_until(
            lambda: self.devices('quarantined'), 'the host has noticed'
        )
        (row,) = json.loads(otu('list', '--new', '-f', 'json').stdout)
        self.assertEqual(
            (address, 'quarantined'), (row['Address'], row['State'])
        )
        released = otu('release', HOST, '--new', '--reason', 'Reseated')

        self.assertEqual(f'{address} available\n', released.stdout)
        self.assertEqual(
            [used], [device.address for device in self.devices('dirty')]
        )
        self.assertEqual(
            'Give either a device or --new.\n', otu('clean', HOST).stderr
        )


class ProcessTest(unittest.TestCase):
    """A cleaner with a ledger of its own, which an ordinary user owns."""

    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory(dir='/var/tmp'))
        )
        self.folder.chmod(0o755)
        self.ledger = ledger.Ledger(self.folder, 'host')
        self.ledger.create()
        device = records.Device(
            catalog.PCI_ADDRESSES[-1],
            f'{catalog.PCI_VENDOR}:{catalog.PCI_PRODUCT}',
            in_placement=False,
            id='one',
        )
        used = device.after(Event.CLAIMED)
        self.ledger.save(used.queued(Event.VACATED, Reason.of(Code.USED)))
        for path in (self.ledger.folder, *self.ledger.folder.iterdir()):
            shutil.chown(path, 'nobody')
        # Each run notes its user, and goes on until it is told to end.
        (self.folder / 'erase').write_text(
            f'id -u >>{self.folder}/runs\n'
            f'until [ -e {self.folder}/end ]; do sleep 0.1; done\n'
        )
        (self.folder / 'runs').touch()
        self.addCleanup((self.folder / 'end').touch)
        with socket.create_server(('127.0.0.1', 0)) as unused:
            self.metrics = unused.getsockname()
        (self.folder / 'nova.conf').write_text(
            f'[DEFAULT]\nhost = host\ntransport_url = fake://\n'
            f'[outfitter]\ndevice_ledger_path = {self.folder}\n'
            f'cleaning_profiles = all\n'
            f'metrics_listen_port = {self.metrics[1]}\n'
            f'[outfitter_cleaning_all]\naddresses = *:*:*.*\ntimeout = 120\n'
            f'cleaners = command\ncommand = /bin/sh {self.folder}/erase\n'
        )
        self.command = (*CLEANER, '--config-file', self.folder / 'nova.conf')

    def runs(self):
        return (self.folder / 'runs').read_text().split()

    def scrape(self):
        client = http.client.HTTPConnection(*self.metrics, timeout=60)
        with contextlib.closing(client):
            client.request('GET', '/metrics')
            return client.getresponse().read().decode().splitlines()

    def test_killed_cleaner_starts_again_but_not_beside_its_orphan(self):
        service = self.enterContext(
            subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        )
        self.addCleanup(service.kill)
        process.wait_until(self.runs, 'the clean has begun', 120)
        self.assertEqual(
            pwd.getpwnam('nobody').pw_uid,
            os.stat(f'/proc/{service.pid}').st_uid,
        )
        self.assertIn(
            'outfitter_otu_devices{state="cleaning"} 1.0', self.scrape()
        )
        service.send_signal(signal.SIGKILL)
        service.wait()
        # The orphan has not inherited the port, and --once does not need it.
        self.enterContext(socket.create_server(self.metrics))

        self.assertEqual(
            1, helpers.attempt(*self.command, '--once').returncode
        )
        self.assertEqual('cleaning', self.ledger.device('one').state)
        (self.folder / 'end').touch()
        process.wait_until(
            lambda: not self.ledger.is_worked_on(catalog.PCI_ADDRESSES[-1]),
            'the orphan has ended',
        )
        helpers.run(*self.command, '--once')

        self.assertEqual(['0', '0'], self.runs())
        self.assertEqual('available', self.ledger.device('one').state)
        self.assertEqual(
            ['interrupted', 'succeeded'],
            [
                entry.clean.result
                for entry in self.ledger.history('one')
                if entry.clean
            ],
        )
