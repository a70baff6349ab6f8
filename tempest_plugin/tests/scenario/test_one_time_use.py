"""A one-time-use device is burned, cleaned, used again and accounted for."""

from typing import Any

from tempest import config
from tempest.lib import decorators
from tempest.lib.common.utils import test_utils

from tempest_plugin import clients
from tempest_plugin.tests import base

CONF = config.CONF

Device = dict[str, Any]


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

    def _boot(self, count: int, **options: str) -> list[Device]:
        """Boot a server, and return the devices that were burned for it."""
        server = self.create_offline_server(
            self.os_admin.servers_client,
            CONF.compute.image_ref,
            self._flavor(count),
            **options,
        )
        taken = [
            device
            for device in self.devices.list_devices()
            if device['instance_id'] == server
        ]
        self.assertEqual(
            [('in-use', False, False)] * count,
            [(one['state'], one['erased'], one['verified']) for one in taken],
        )
        self.assertEqual([1] * count, list(map(self._reserved, taken)))
        return taken

    def _delete_server_of(self, device: Device) -> None:
        self.delete_server(self.os_admin.servers_client, device['instance_id'])

    def _await_clean(self, device: Device, state: str) -> Device:
        """Return a device, once a clean has left it in a state."""

        def has_ended() -> bool:
            current = self.devices.show_device(device)
            self.assertNotEqual(
                'quarantined', current['state'], current['reason']
            )
            return current['state'] in ('available', 'retired')

        test_utils.call_until_true(
            has_ended,
            CONF.outfitter.cleaning_timeout,
            CONF.compute.build_interval,
        )
        current: Device = self.devices.show_device(device)
        self.assertEqual(state, current['state'], current['reason'])
        clean = [event for event in current['history'] if event['clean']][-1]
        self.assertEqual(
            ('succeeded', device['instance_id']),
            (clean['clean']['result'], clean['instance_id']),
        )
        is_only_reset = clean['clean']['method'] == 'pci-reset'
        self.assertEqual(not is_only_reset, current['erased'])
        self.assertEqual(int(state == 'retired'), self._reserved(device))
        return current

    def _reserved(self, device: Device) -> Any:
        providers = self.os_admin.resource_providers_client
        found = providers.list_resource_provider_inventories(
            device['provider_id']
        )
        return found['inventories'][device['resource_class']]['reserved']

    def _retire(self, device: Device) -> None:
        self.addCleanup(self._undo_retirement, device)
        retired = self.devices.retire_device(device, 'A test of Outfitter')
        self.assertEqual(
            ('in-use', True), (retired['state'], retired['retired'])
        )

    def _undo_retirement(self, device: Device) -> None:
        """After a failure, release the device only if it has been cleaned."""
        if self.devices.show_device(device)['retired']:
            self._delete_server_of(device)
            self._await_clean(device, 'retired')
            self.devices.release_device(device, 'The test has failed')

    def _assert_audited(self, cleaned: list[Device]) -> None:
        """Each use has a row in its project's history, with its outcome."""
        expected = [
            (
                device['instance_id'],
                device['id'],
                'erased' if device['erased'] else 'reset',
                device['verified'],
            )
            for device in cleaned
        ]
        servers = {device['instance_id'] for device in cleaned}
        keys = ('instance_id', 'device_id', 'outcome', 'verified')

        def rows() -> list[tuple[Any, ...]]:
            uses = self.devices.list_uses(
                project_id=self.devices.tenant_id, limit=len(cleaned) - 1
            )
            return [
                tuple(use[key] for key in keys)
                for use in uses
                if use['instance_id'] in servers
            ]

        test_utils.call_until_true(
            lambda: sorted(rows()) == sorted(expected),
            CONF.compute.build_timeout,
            CONF.compute.build_interval,
        )
        self.assertCountEqual(expected, rows())

    @decorators.idempotent_id('8b0c1d7e-52a4-4f0b-9c63-1e7a5d3f9b24')
    def test_device_is_burned_cleaned_and_used_again(self) -> None:
        (first,) = self._boot(1)
        self._retire(first)
        self._delete_server_of(first)
        cleaned = [self._await_clean(first, 'retired')]

        # Only a release brings a retired device back.
        self.devices.clean_device(first)
        retired = self._await_clean(first, 'retired')
        released = self.devices.release_device(first, 'The test goes on')
        self.assertEqual(
            ('available', False, retired['erased']),
            (released['state'], released['retired'], released['erased']),
        )

        # A server that takes every such device must get the first one again.
        alike = [
            device
            for device in self.devices.list_devices()
            if device['state'] == 'available'
            and all(
                device[key] == first[key] for key in ('host', 'resource_class')
            )
        ]
        again = self._boot(len(alike), host=first['host'])
        self.assertIn(first['id'], [device['id'] for device in again])
        self._delete_server_of(again[0])
        cleaned += [self._await_clean(device, 'available') for device in again]
        self._assert_audited(cleaned)
