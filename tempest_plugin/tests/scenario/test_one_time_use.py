"""A one-time-use device is burned, cleaned and used again."""

from typing import Any

from tempest import config
from tempest.lib import decorators
from tempest.lib.common.utils import test_utils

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
        """Boot and delete a server. Return its devices, once cleaned."""
        servers = self.os_admin.servers_client
        server = self.create_offline_server(
            servers, CONF.compute.image_ref, self._flavor(count), **options
        )
        taken = [
            device
            for device in self.devices.list_devices()
            if device['instance_id'] == server
        ]
        self.assertEqual(
            ['in-use'] * count, [device['state'] for device in taken]
        )
        self.assertEqual([1] * count, list(map(self._reserved, taken)))

        self.delete_server(servers, server)
        test_utils.call_until_true(
            lambda: all(map(self._is_available, taken)),
            CONF.outfitter.cleaning_timeout,
            CONF.compute.build_interval,
        )
        for device in taken:
            self._assert_cleaned(device)
        return taken

    def _is_available(self, device: dict[str, Any]) -> bool:
        current = self.devices.show_device(device)
        self.assertNotEqual('quarantined', current['state'], current['reason'])
        return bool(current['state'] == 'available')

    def _assert_cleaned(self, device: dict[str, Any]) -> None:
        current = self.devices.show_device(device)
        self.assertEqual('available', current['state'], current['reason'])
        clean = [event for event in current['history'] if event['clean']][-1]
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
        # A server that takes every such device must get the first one again.
        alike = [
            device
            for device in self.devices.list_devices()
            if device['state'] == 'available'
            and all(
                device[key] == first[key] for key in ('host', 'resource_class')
            )
        ]
        again = self._use(len(alike), host=first['host'])
        self.assertIn(first['id'], [device['id'] for device in again])
