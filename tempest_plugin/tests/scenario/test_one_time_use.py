"""A one-time-use device is burned, cleaned and used again."""

import time
from typing import Any

from tempest import config
from tempest.lib import decorators

from tempest_plugin import clients
from tempest_plugin.tests import base

CONF = config.CONF


class OneTimeUseTest(base.FeatureTest):
    feature = 'one_time_use'
    credentials = ['primary', 'admin']
    needs_network = False
    # The first version in which an admin can ask for a host.
    compute_min_microversion = '2.74'

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.outfitter.one_time_use_alias:
            raise cls.skipException('[outfitter] one_time_use_alias is unset.')

    def setUp(self) -> None:
        super().setUp()
        self.devices = clients.OtuDevicesClient(self.os_admin)

    def _flavor(self, count: int) -> str:
        flavor_id = self.create_flavor()
        alias = f'{CONF.outfitter.one_time_use_alias}:{count}'
        self.os_admin.flavors_client.set_flavor_extra_spec(
            flavor_id, **{'pci_passthrough:alias': alias}
        )
        return flavor_id

    def _use(self, count: int, **options: str) -> list[dict[str, Any]]:
        """Boot and delete a server. Return its devices, once they are back."""
        servers = self.os_admin.servers_client
        server = self.create_offline_server(
            servers, CONF.compute.image_ref, self._flavor(count), **options
        )
        taken = [
            x
            for x in self.devices.list_devices()
            if x['instance_id'] == server
        ]
        self.assertEqual(['in-use'] * count, [x['state'] for x in taken])
        self.assertEqual([1] * count, list(map(self._reserved, taken)))

        self.delete_server(servers, server)
        end = time.monotonic() + CONF.outfitter.cleaning_timeout
        for device in taken:
            self._await_clean(device, end)
        return taken

    def _await_clean(self, device: dict[str, Any], end: float) -> None:
        while (now := self.devices.show_device(device))[
            'state'
        ] != 'available':
            self.assertNotEqual('quarantined', now['state'], now['reason'])
            self.assertLess(time.monotonic(), end, f'It is {now["state"]}.')
            time.sleep(CONF.compute.build_interval)
        clean = [x for x in now['history'] if x['clean']][-1]
        self.assertEqual(
            ('succeeded', device['instance_id']),
            (clean['clean']['result'], clean['instance_id']),
        )
        self.assertEqual(0, self._reserved(device))

    def _reserved(self, device: dict[str, Any]) -> Any:
        providers = self.os_admin.resource_providers_client
        found = providers.list_resource_provider_inventories(
            device['provider_id']
        )
        return found['inventories'][device['resource_class']]['reserved']

    @decorators.idempotent_id('8b0c1d7e-52a4-4f0b-9c63-1e7a5d3f9b24')
    def test_device_is_burned_cleaned_and_used_again(self) -> None:
        (first,) = self._use(1)
        # A server that takes all of its kind cannot miss that device.
        alike = [
            x
            for x in self.devices.list_devices()
            if x['state'] == 'available'
            and all(x[key] == first[key] for key in ('host', 'resource_class'))
        ]
        again = self._use(len(alike), host=first['host'])
        self.assertIn(first['id'], [x['id'] for x in again])
