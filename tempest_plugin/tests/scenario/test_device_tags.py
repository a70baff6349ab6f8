"""A tag reaches the guest, and names one NIC only."""

import json

from tempest.lib import decorators
from tempest.lib import exceptions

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
            [(x['mac'], x['tags']) for x in document['devices']],
        )
