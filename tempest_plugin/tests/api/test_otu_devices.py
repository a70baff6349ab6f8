"""Listing one-time-use devices and their history. No device is changed."""

from tempest.lib import decorators
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils

from tempest_plugin import clients
from tempest_plugin.tests import base


class OtuDevicesTest(base.FeatureTest):
    feature = 'one_time_use'
    credentials = ['primary', 'admin']
    needs_network = False

    def setUp(self) -> None:
        super().setUp()
        self.admin = clients.OtuDevicesClient(self.os_admin)

    @decorators.idempotent_id('6f4a2c19-7d85-4b3e-a0c6-92e1b7d5f348')
    def test_pages_of_the_list_have_each_device_once(self) -> None:
        whole = [device['id'] for device in self.admin.list_devices()]
        if len(whole) < 2:
            self.skipTest('The cloud has too few devices for two pages.')
        limit = (len(whole) + 1) // 2

        pages = [
            [device['id'] for device in page]
            for page in self.admin.list_pages(limit=limit)
        ]

        self.assertEqual(whole, [one for page in pages for one in page])
        self.assertEqual(limit, max(map(len, pages)))

    @decorators.idempotent_id('c27e90b4-15fa-4d68-8b3d-4a0f6e9c1d75')
    def test_admins_alone_retire_devices_and_read_their_history(self) -> None:
        member = clients.OtuDevicesClient(self.os_primary)
        project = member.tenant_id
        unknown = {'host': data_utils.rand_name(), 'id': '0000:00:00.0'}

        self.assertRaises(exceptions.Forbidden, member.list_devices)
        self.assertRaises(
            exceptions.Forbidden, member.list_uses, project_id=project
        )
        for refusal, client in (
            (exceptions.Forbidden, member),
            (exceptions.NotFound, self.admin),
        ):
            self.assertRaises(refusal, client.retire_device, unknown, 'Test')
        self.assertEqual(
            [], self.admin.list_uses(project_id=data_utils.rand_uuid_hex())
        )
        self.assertRaises(
            exceptions.BadRequest, self.admin.list_uses, since='yesterday'
        )
