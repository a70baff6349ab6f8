import functools
from unittest import mock

from nova_plugin import compat
from nova_plugin.api import device_tags
from tests.functional.nova_plugin.device_tags import tags


class UpstreamNovaTest(tags.TagsTestCase):
    PLUGINS = False

    def test_upstream_nova_gives_one_tag_to_two_nics(self):
        self.boot(nics=['web'])
        self.assertEqual(200, self.attach_nic('web').status_code)


class UniqueTagsTest(tags.TagsTestCase):
    # Nova's default would turn the cast of 2.101 into a call.
    CAST_AS_CALL = False

    def test_boot_with_a_duplicate_makes_no_server(self):
        self.assert_refused(self.create(nics=['web', 'web']), 'web')
        self.assert_refused(self.create(['web'], disks=['db', 'db']), 'db')
        self.assertEqual([], self.api.get_servers())

    def test_tag_that_the_database_cannot_store_is_refused_at_once(self):
        self.boot(nics=['web'])
        emoji = '\U0001f4be'
        for response in (
            self.create(nics=[emoji]),
            self.create(nics=['web'], disks=[emoji]),
            self.attach_nic(emoji),
            self.attach_volume(emoji),
        ):
            self.assertEqual(400, response.status_code)
            self.assertIn('cannot store U+1F4BE', response.text)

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
        self.enterContext(mock.patch.object(device_tags, 'tag_rules'))

        self.assert_refused(self.attach_nic('web'), 'web')
        self.assert_refused(self.attach_volume('db'), 'db')

    def test_race_gets_400_also_where_nova_answers_before_the_host(self):
        if not compat.HAS_ASYNC_VOLUME_ATTACH:
            self.skipTest('This Nova always waits for the host.')
        server = self.boot(nics=['web'], disks=['db'])
        self.enterContext(mock.patch.object(device_tags, 'tag_rules'))
        self.api.microversion = '2.101'

        self.assert_refused(self.attach_volume('db'), 'db')

        self.assertEqual([], self.api.get_server_volumes(server['id']))
        self.assertEqual([{}], list(self.cinder.volume_to_attachment.values()))
        self.assertEqual(202, self.attach_volume('other').status_code)

    def test_disk_that_the_image_brings_counts_too(self):
        brought = {**tags.blank_disk('db'), 'device_name': '/dev/vdz'}
        image = self._create_image(
            {'bdm_v2': True, 'block_device_mapping': [brought]}
        )
        self.enterContext(
            mock.patch.object(
                self,
                '_build_server',
                functools.partial(self._build_server, image_uuid=image['id']),
            )
        )
        self.assert_refused(self.create(['web'], disks=['db']), 'db')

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

        self.start_compute('compute2')

        self._reboot_server(server, hard=True)
        self._rebuild_server(server, server['image']['id'])
        self.migrate()

        served = self.served()
        self.assertEqual({('nic', 'web'), ('disk', 'db')}, set(served))
