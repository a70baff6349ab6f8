"""Listing a server's devices, and changing their tags."""

from typing import Any

from tempest.lib import decorators
from tempest.lib import exceptions

from tempest_plugin import clients
from tempest_plugin.tests import base


class DevicesTest(base.FeatureTest):
    feature = 'device_tags'
    credentials = ['primary', 'alt']
    compute_min_microversion = '2.49'

    def _tags(self, server: dict[str, Any]) -> dict[str, str | None]:
        found = clients.DevicesClient(self.os_primary).list_devices(
            server['id']
        )
        return {device['id']: device['tag'] for device in found}

    @decorators.idempotent_id('3d1f6a52-0b7e-4c59-9a44-7f2c8e51d6b3')
    def test_owner_alone_changes_tags_and_keeps_them_unique(self) -> None:
        network = self.get_tenant_network()['id']
        server = self.create_server(
            networks=[{'uuid': network, 'tag': tag} for tag in ('one', 'two')]
        )
        owner = clients.DevicesClient(self.os_primary)
        stranger = clients.DevicesClient(self.os_alt)
        before = self._tags(server)
        ids = {tag: device for device, tag in before.items()}
        one, two, disk = ids['one'], ids['two'], ids[None]

        for refusal, client, tag in (
            (exceptions.BadRequest, owner, 'two'),
            (exceptions.NotFound, stranger, 'three'),
        ):
            self.assertRaises(refusal, client.set_tag, server['id'], one, tag)
        self.assertEqual(before, self._tags(server))

        changes = {two: None, one: 'two', disk: 'two'}
        for device, new in changes.items():
            self.assertEqual(
                new, owner.set_tag(server['id'], device, new)['tag']
            )
        self.assertEqual(before | changes, self._tags(server))
