"""A real nova-compute, while another process holds its ledger for a minute.

It runs eventlet before 2026.2, where one wait in C would stop everything.
"""

import time
import unittest

import openstack

from cloud_sandbox import catalog
from cloud_sandbox import process
from cloud_sandbox import state
from nova_plugin.one_time_use.store import ledger
from osc_plugin import resources
from tests.unit.nova_plugin.one_time_use import ledger_faults

HOST = catalog.PCI_HOST
SECONDS = 60
# The sandbox's services report every 3 seconds. A wait for the ledger that
# stopped the service would take 10.
LONGEST_SILENCE = 9


class LockedLedgerTest(unittest.TestCase):
    def setUp(self):
        self.cloud = self.enterContext(openstack.connect(cloud='admin'))
        self.nova = self.cloud.compute
        self.ledger = ledger.Ledger(
            state.INSIDE.data / 'nova-compute-pci/outfitter', HOST
        )
        self.flavor = self.cloud.create_flavor(self.id(), 64, 1, 1)
        self.addCleanup(self.nova.delete_flavor, self.flavor)

    def create(self, **options):
        server = self.nova.create_server(
            name='locked',
            image_id=self.cloud.image.find_image('tiny').id,
            networks='none',
            **options,
        )
        self.addCleanup(self.nova.wait_for_delete, server, interval=0.5)
        self.addCleanup(self.nova.delete_server, server)
        return server

    def assert_host_goes_on(self):
        server = self.create(
            flavor_id=self.nova.find_flavor('tiny').id,
            availability_zone=f'nova:{HOST}',
        )
        last, heard_at = None, time.monotonic()
        end = heard_at + SECONDS
        while time.monotonic() < end:
            (service,) = self.nova.services(host=HOST)
            if service.updated_at != last:
                last, heard_at = service.updated_at, time.monotonic()
            self.assertLess(time.monotonic() - heard_at, LONGEST_SILENCE)
            time.sleep(0.5)
        self.assertEqual('ACTIVE', self.nova.get_server(server.id).status)

    def states(self):
        devices, *_ = resources.OtuDevice.survey(self.nova, HOST)
        return {device.state for device in devices}

    def test_database_is_locked(self):
        with ledger_faults.locked(self.ledger):
            self.assert_host_goes_on()
        self.assertEqual({'available'}, self.states())

    def test_device_is_locked_while_its_server_is_deleted(self):
        self.cloud.set_flavor_specs(
            self.flavor.id, {'pci_passthrough:alias': 'nvme:1'}
        )
        owner = self.create(flavor_id=self.flavor.id)
        self.nova.wait_for_server(owner, interval=0.5)

        with self.ledger.lock(*(d.address for d in self.ledger.devices())):
            self.nova.delete_server(owner)
            self.assert_host_goes_on()

        process.wait_until(
            lambda: self.states() == {'available'}, 'the device is cleaned'
        )
