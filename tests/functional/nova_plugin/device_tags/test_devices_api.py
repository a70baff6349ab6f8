"""``/servers/{id}/devices``, and the metadata that follows from it."""

from unittest import mock

from nova import policy
from nova import service
from nova import utils
from nova.api.metadata import handler
from nova.tests.functional.api import client
from oslo_utils.fixture import uuidsentinel

from nova_plugin.api import metadata
from nova_plugin.api import recent_reads
from nova_plugin.compute import device_tags
from nova_plugin.device_tags import database
from nova_plugin.device_tags import listing
from nova_plugin.device_tags import stored
from tests.functional.nova_plugin.device_tags import tags


class DevicesTest(tags.TagsTestCase):
    def test_every_nic_and_disk_is_listed_with_its_tag(self):
        self.boot(nics=['web', None], disks=['tmp'])
        self.attach_volume('db')

        devices = self.devices()

        self.assertEqual(
            {
                'web': ('nic', 'port', None),
                'port': ('nic', 'port', None),
                'root': ('disk', 'root', '/dev/vda'),
                'tmp': ('disk', 'ephemeral', '/dev/vdb'),
                'db': ('disk', 'volume', '/dev/vdc'),
            },
            {
                key: (device['type'], device['source'], device['name'])
                for key, device in devices.items()
            },
        )
        self.assertEqual(uuidsentinel.volume, devices['db']['id'])
        web = devices['web']
        self.assertEqual(('pci', '0000:00:03.0'), (web['bus'], web['address']))
        shown = self.request(
            'GET', f'{self.path}/devices/{web["id"]}', **tags.VERSION_1_1
        )
        self.assertEqual({'device': web}, shown.json())

    def test_routes_need_the_plugins_microversion(self):
        self.boot(nics=['web'])
        for headers in ({}, {'X_Outfitter_API_Version': '1.0'}):
            response = self.request('GET', f'{self.path}/devices', **headers)
            self.assertEqual(404, response.status_code)
            self.assertIn('needs Outfitter API 1.1', response.text)

    def test_tags_are_set_changed_and_removed_running_or_stopped(self):
        self.boot(nics=['web'], disks=['tmp'])
        before = self.devices()

        answer = self.set_tag(before['root'], '系统 "a"\n').json()
        self._stop_server(self.server)
        self.set_tag(before['web'], 'front')
        self.set_tag(before['tmp'], None)

        self.assertEqual(
            {'device': before['root'] | {'tag': '系统 "a"\n'}}, answer
        )
        self.assertEqual(
            {'系统 "a"\n', 'front', 'ephemeral'}, set(self.devices())
        )
        self.assertEqual(
            {('disk', '系统 "a"\n'), ('nic', 'front')}, set(self.served())
        )
        (nic,) = self.api.get_port_interfaces(self.server['id'])
        self.assertEqual('front', nic['tag'])

    def test_new_tag_has_to_be_unique_among_its_type(self):
        self.boot(nics=['web', None], disks=['tmp'])
        devices = self.devices()

        self.assert_refused(self.set_tag(devices['port'], 'web'), 'web')
        self.assert_refused(self.set_tag(devices['root'], 'tmp'), 'tmp')
        self.assertEqual(devices, self.devices())
        for device, tag in (('web', 'web'), ('port', 'tmp'), ('root', 'web')):
            self.assertEqual(
                200, self.set_tag(devices[device], tag).status_code
            )

    def test_bad_tag_or_device_is_refused(self):
        self.boot(nics=['web'])
        nic = self.devices()['web']
        for tag in ('', 'a/b', 'a,b', 'a' * 61, 5, '\U0001f4be', '\ud800'):
            self.assertEqual(400, self.set_tag(nic, tag).status_code, tag)
        self.assertEqual(404, self.set_tag({'id': 'other'}, 'db').status_code)

    def test_readers_list_and_members_change_in_their_own_project_only(self):
        # Nova's default, which Placement's fixture turns off.
        self.flags(enforce_new_defaults=True, group='oslo_policy')
        policy.reset()
        self.boot(nics=['web'])
        nic = self.devices()['web']
        stranger = client.TestOpenStackClient(
            'stranger',
            self.api_fixture.base_url,
            project_id=uuidsentinel.other,
            roles=['reader', 'member'],
        )
        for user, statuses in (
            (self.api_fixture.api, [200, 200, 200]),
            (self.api_fixture.reader_api, [200, 200, 403]),
            (self.api_fixture.other_api, [403, 403, 403]),
            (stranger, [404, 404, 404]),
        ):
            answers = [
                self.request(
                    'GET',
                    f'{self.path}/{route}',
                    client=user,
                    **tags.VERSION_1_1,
                )
                for route in ('devices', f'devices/{nic["id"]}')
            ] + [self.set_tag(nic, 'new', client=user)]
            self.assertEqual(
                statuses, [answer.status_code for answer in answers]
            )

    def test_locked_server_is_changed_by_an_admin_only(self):
        self.boot(nics=['web'])
        self.api.post_server_action(self.server['id'], {'lock': None})
        nic = self.devices()['web']

        refusal = self.set_tag(nic, 'new', client=self.api_fixture.api)

        self.assertEqual(409, refusal.status_code)
        self.assertIn('is locked', refusal.text)
        self.assertEqual(200, self.set_tag(nic, 'new').status_code)

    def test_tag_stays_if_a_long_task_holds_the_servers_lock(self):
        self.boot(nics=['web'])
        self.enterContext(mock.patch.object(device_tags, '_LOCK_SECONDS', 0.1))

        refusal = utils.synchronized(self.server['id'])(self.set_tag)(
            self.devices()['web'], 'new'
        )

        self.assertEqual(409, refusal.status_code)
        self.assertIn('busy with another task', refusal.text)
        self.assertIn('web', self.devices())

    def test_api_and_guest_get_the_rows_tag_even_if_no_inventory_is_stored(
        self,
    ):
        self.boot(nics=['web'], disks=['tmp'])
        devices = self.devices()

        with mock.patch.object(stored, 'save') as save:
            self.set_tag(devices['web'], 'front')
            self.set_tag(devices['tmp'], None)
            self.set_tag(devices['root'], 'tmp')

        self.assertEqual(3, save.call_count)
        self.assertEqual({'front', 'tmp', 'ephemeral'}, set(self.devices()))
        served = self.served()
        self.assertEqual({('nic', 'front'), ('disk', 'tmp')}, set(served))
        self.assertNotIn('serial', served['disk', 'tmp'])

    def test_guest_that_asks_in_a_loop_is_served_from_the_cache(self):
        self.boot(nics=['web'])
        self.flags(metadata_cache_expiration=15, group='api')
        self.enterContext(
            mock.patch.object(recent_reads, '_FRESH_SECONDS', 15)
        )
        application = metadata.MetadataRequestHandler()

        with mock.patch.object(
            listing, 'load_guest_list', wraps=listing.load_guest_list
        ) as load:
            answers = [set(self.served(application)) for _ in range(3)]

        self.assertEqual([{('nic', 'web')}] * 3, answers)
        load.assert_called_once()

    def test_head_of_the_metadata_is_answered(self):
        self.boot(nics=['web'])
        self.assertEqual(200, self.ask(method='HEAD').status_int)

    def test_offloaded_server_is_listed_but_takes_no_tag(self):
        self.boot(nics=['web'])
        with mock.patch('nova.virt.libvirt.driver.LibvirtDriver.snapshot'):
            self._shelve_server(self.server)

        nic = self.devices()['web']

        self.assertEqual((None, None), (nic['bus'], nic['address']))
        self.assertEqual(409, self.set_tag(nic, 'new').status_code)
        self.assertEqual(400, self.attach_volume('db').status_code)

    def test_server_that_no_host_took_is_listed(self):
        self.computes['compute1'].stop()
        self.api.put_service_force_down(
            self.api.get_services()[-1]['id'], True
        )
        server = self.create(nics=['web'], disks=['tmp']).json()['server']
        self._wait_for_state_change(server, 'ERROR')
        self.path = f'/servers/{server["id"]}'

        self.assertEqual({'root', 'tmp'}, set(self.devices()))

    def test_list_is_empty_again_once_the_tagged_devices_have_gone(self):
        self.boot(nics=[None])
        port = self.attach_nic('web').json()['interfaceAttachment']['port_id']
        self.attach_volume('db')
        self.assertEqual({('nic', 'web'), ('disk', 'db')}, set(self.served()))

        self._detach_interface(self.server, port)
        self.api.delete_server_volume(self.server['id'], uuidsentinel.volume)
        self._wait_for_volume_detach(self.server['id'], uuidsentinel.volume)

        self.assertEqual({}, self.served())
        self.assertEqual('0000:00:03.0', self.devices()['port']['address'])

    def test_flavor_can_ask_for_the_untagged_devices(self):
        self.boot(
            nics=['web', None],
            specs={'outfitter:list_untagged_devices': 'yes'},
        )
        self.assertEqual(
            {('nic', 'web'), ('nic',), ('disk',)}, set(self.served())
        )


class MixedTest(tags.TagsTestCase):
    """A cloud that has the plugins in some of its services."""

    def use_upstream_host(self):
        self.flags(compute_driver='libvirt.LibvirtDriver')
        upstream = {'nova-compute': 'nova.compute.manager.ComputeManager'}
        with mock.patch.dict(service.SERVICE_MANAGERS, upstream):
            self.restart_compute_service('compute1')

    def test_addresses_do_not_follow_a_server_back_to_an_upstream_host(self):
        self.use_upstream_host()
        self.boot(nics=['web'])
        self.flags(compute_driver='outfitter.LibvirtDriver')
        self.start_compute('compute2')
        self.migrate(confirm=False)
        self.assertIs(True, self.served()['nic', 'web']['address_trusted'])

        self._revert_resize(self.server)

        log = self.debug_log()
        self.assertIsNone(self.devices()['web']['address'])
        self.assertIn('the inventory is from host compute2', log.output)
        self.assertEqual(
            {'type', 'bus', 'mac', 'tags', 'vf_trusted'},
            set(self.served()['nic', 'web']),
        )

    def test_metadata_service_reads_the_rows_only_for_an_inventory(self):
        read_tags = self.enterContext(
            mock.patch.object(database, 'read_tags', wraps=database.read_tags)
        )
        self.use_upstream_host()
        self.boot(nics=['web'])
        self.served()
        read_tags.assert_not_called()

        self.flags(compute_driver='outfitter.LibvirtDriver')
        self.restart_compute_service('compute1')
        self.assertEqual({('nic', 'web')}, set(self.served()))
        read_tags.assert_called_once()

    def test_upstream_metadata_service_reads_what_our_host_stored(self):
        self.boot(nics=['web', None])
        upstream = self.served(handler.MetadataRequestHandler())
        ours = self.served()
        self.assertIs(True, ours['nic', 'web'].pop('address_trusted'))
        self.assertEqual(upstream, ours)

    def test_upstream_host_refuses_a_new_tag_and_outdates_our_list(self):
        self.boot(nics=['web'], disks=['tmp'])
        port = self.attach_nic('old').json()['interfaceAttachment']['port_id']
        self.use_upstream_host()

        refusal = self.set_tag(self.devices()['web'], 'new')
        code = self.request(
            'PUT',
            f'{self.path}/devices/{port}',
            {'device': {'tag': 'new'}},
            **tags.VERSION_1_5,
        ).json()['error_code']
        self._detach_interface(self.server, port)

        self.assertEqual(409, refusal.status_code)
        self.assertIn('needs outfitter-nova-compute', refusal.text)
        self.assertEqual('outfitter.host.unsupported', code)
        served = self.served()
        self.assertEqual({('nic', 'web'), ('disk', 'tmp')}, set(served))
        self.assertNotIn('address_trusted', served['nic', 'web'])

    def test_host_describes_the_servers_that_it_had_without_outfitter(self):
        self.use_upstream_host()
        self.boot(nics=['web'])
        log = self.debug_log()
        self.assertIsNone(self.devices()['web']['address'])
        self.assertIn('the server has no inventory', log.output)

        self.flags(compute_driver='outfitter.LibvirtDriver')
        self.restart_compute_service('compute1')

        self.assertEqual('0000:00:03.0', self.devices()['web']['address'])
        self.assertIs(True, self.served()['nic', 'web']['address_trusted'])
