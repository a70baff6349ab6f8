"""A tag reaches the guest, and leads to the device that it is on."""

import json
from typing import Any

from tempest.lib import decorators
from tempest.lib import exceptions
from tempest.lib.common.utils import test_utils

from tempest_plugin import clients
from tempest_plugin.tests.scenario import base

_URL = 'http://169.254.169.254/openstack/latest/meta_data.json'


class TestDeviceTags(base.GuestScenario):
    feature = 'device_tags'
    compute_min_microversion = '2.49'

    @decorators.idempotent_id('b2a8d9a4-7c1e-4f6a-8e57-0c3d94e5aa10')
    def test_tag_names_exactly_one_nic(self) -> None:
        server, guest = self.boot(tag='frontend')

        refusal = self.assertRaises(
            exceptions.BadRequest,
            self.interface_client.create_interface,
            server['id'],
            net_id=self.get_tenant_network()['id'],
            tag='frontend',
        )

        self.assertIn('frontend', str(refusal))
        (port,) = self.ports_client.list_ports(device_id=server['id'])['ports']
        document = json.loads(guest.exec_command(f'curl -sS {_URL}'))
        self.assertEqual(
            [(port['mac_address'], ['frontend'])],
            [(entry['mac'], entry['tags']) for entry in document['devices']],
        )

    @decorators.idempotent_id('9c0e4b7d-52a1-4e8f-b3d6-1a7f5c2e8d94')
    def test_new_tag_reaches_the_guest_with_its_true_address(self) -> None:
        server, guest = self.boot()
        client = clients.DevicesClient(self.os_primary)
        (nic,) = (
            device
            for device in client.list_devices(server['id'])
            if device['mac']
        )
        # This fills Nova's cache.
        guest.exec_command(f'curl -sS {_URL}')

        def tagged_entries() -> list[dict[str, Any]]:
            document = json.loads(guest.exec_command(f'curl -sS {_URL}'))
            return [entry for entry in document['devices'] if 'tags' in entry]

        client.set_tag(server['id'], nic['id'], 'backend')
        # The tag must arrive long before Nova's cached metadata expires.
        test_utils.call_until_true(tagged_entries, 2, 1)

        (entry,) = tagged_entries()
        self.assertEqual(['backend'], entry['tags'])
        if not entry.get('address_trusted'):
            raise self.skipException('The host cannot know the address.')
        seen = guest.exec_command(
            f'find /sys/bus/pci/devices/{entry["address"]}/ -name address '
            f"-path '*/net/*' -exec cat {{}} +"
        )
        self.assertEqual([nic['mac']], seen.split())
