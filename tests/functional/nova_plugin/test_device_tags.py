from unittest import mock

from nova.tests import fixtures as nova_fixtures
from oslo_utils.fixture import uuidsentinel

from nova_plugin.api import device_tags
from tests.functional.nova_plugin import base

NETWORK = nova_fixtures.NeutronFixture.network_1['id']


def blank_disk(tag):
    return {
        'source_type': 'blank',
        'destination_type': 'local',
        'volume_size': 1,
        'tag': tag,
    }


class TagsTestCase(base.NovaTestCase):
    def setUp(self):
        super().setUp()
        self.start_compute()

    def create(self, nics, disks=()):
        server = self._build_server(
            flavor_id=self._create_flavor(ephemeral=2),
            networks=[{'uuid': NETWORK, 'tag': tag} for tag in nics],
        )
        root = {
            'source_type': 'image',
            'destination_type': 'local',
            'uuid': server['imageRef'],
            'boot_index': 0,
        }
        server['block_device_mapping_v2'] = [root, *map(blank_disk, disks)]
        return self.request('POST', '/servers', {'server': server})

    def boot(self, nics, disks=()):
        server = self.create(nics, disks).json()['server']
        self._wait_for_state_change(server, 'ACTIVE')
        self.path = f'/servers/{server["id"]}'
        return server

    def attach_nic(self, tag):
        body = {'interfaceAttachment': {'net_id': NETWORK, 'tag': tag}}
        return self.request('POST', f'{self.path}/os-interface', body)

    def attach_volume(self, tag, volume=uuidsentinel.volume):
        body = {'volumeAttachment': {'volumeId': volume, 'tag': tag}}
        return self.request('POST', f'{self.path}/os-volume_attachments', body)

    def assert_refused(self, response, tag):
        self.assertEqual(400, response.status_code, response.text)
        self.assertIn(f"Tag '{tag}'", response.text)


class StockTest(TagsTestCase):
    PLUGINS = False

    def test_stock_gives_one_tag_to_two_nics(self):
        self.boot(nics=['web'])
        self.assertEqual(200, self.attach_nic('web').status_code)


class UniqueTagsTest(TagsTestCase):
    def test_boot_with_a_duplicate_makes_no_server(self):
        self.assert_refused(self.create(nics=['web', 'web']), 'web')
        self.assert_refused(self.create(['web'], disks=['db', 'db']), 'db')
        self.assertEqual([], self.api.get_servers())

    def test_duplicate_attachment_leaves_nothing_behind(self):
        server = self.boot(nics=['web'], disks=['db'])
        ports = set(self.neutron._ports)

        self.assert_refused(self.attach_nic('web'), 'web')
        self.assert_refused(self.attach_volume('db'), 'db')

        self.assertEqual(ports, set(self.neutron._ports))
        self.assertEqual([], self.api.get_server_volumes(server['id']))
        self.assertEqual({}, self.cinder.volume_to_attachment)

    def test_host_refuses_a_duplicate_that_raced_past_the_api(self):
        self.boot(nics=['web'], disks=['db'])
        self.enterContext(mock.patch.object(device_tags, 'uniqueness'))

        self.assert_refused(self.attach_nic('web'), 'web')
        self.assert_refused(self.attach_volume('db'), 'db')

    def test_nic_and_disk_may_share_a_tag(self):
        self.boot(nics=['web'], disks=['db'])
        self.assertEqual(200, self.attach_nic('db').status_code)
        self.assertEqual(200, self.attach_volume('web').status_code)

    def test_tag_of_a_detached_nic_is_free_again(self):
        server = self.boot(nics=['web'])
        port = self.attach_nic('old').json()['interfaceAttachment']['port_id']
        self._detach_interface(server, port)
        self.assertEqual(200, self.attach_nic('old').status_code)

    def test_server_with_duplicates_from_before_the_rule_still_works(self):
        self.flags(unique_device_tags=False, group='outfitter')
        server = self.boot(nics=['web', 'web'], disks=['db', 'db'])
        self.flags(unique_device_tags=True, group='outfitter')

        rebooted = self._reboot_server(server, hard=True)
        self.assertEqual('ACTIVE', rebooted['status'])
