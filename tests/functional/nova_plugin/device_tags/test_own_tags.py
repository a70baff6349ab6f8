"""The tags that volumes and ports bring, and other clients' needs."""

import copy
import threading
from unittest import mock

from nova.compute import manager
from nova.tests import fixtures as nova_fixtures
from nova.volume import cinder
from oslo_utils.fixture import uuidsentinel

from tests.functional.nova_plugin.device_tags import tags

FIRST, SECOND = uuidsentinel.first, uuidsentinel.second
PORTS = [
    getattr(nova_fixtures.NeutronFixture, f'port_{number}')['id']
    for number in (1, 2)
]


class OwnTagsTest(tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        self.volume_tags = {}
        second_port = copy.deepcopy(nova_fixtures.NeutronFixture.port_2)
        self.neutron._ports[PORTS[1]] = second_port

        def with_metadata(context, volume_id, **options):
            tag = self.volume_tags.get(volume_id)
            volume = self.cinder.fake_get(context, volume_id, **options)
            return volume | {'volume_metadata': {'outfitter:tag': tag}}

        cinder.API.get.side_effect = with_metadata

    def tag_port(self, index, *names):
        self.neutron._ports[PORTS[index]]['tags'] = [
            'other',
            *(f'outfitter:tag={name}' for name in names),
        ]

    def request_with(self, ports, volumes):
        return {
            'networks': [{'port': port} for port in ports],
            'imageRef': '',
            'block_device_mapping_v2': [
                {
                    'source_type': 'volume',
                    'destination_type': 'volume',
                    'uuid': volume,
                    'boot_index': index,
                }
                for index, volume in enumerate(volumes)
            ],
        }

    def attach(self, route, body):
        """Attach as a client that knows nothing of tags."""
        with mock.patch.object(self.api, 'microversion', '2.1'):
            return self.request('POST', f'{self.path}/{route}', body)

    def attach_port(self, port):
        body = {'interfaceAttachment': {'port_id': port}}
        return self.attach('os-interface', body)

    def attach_untagged_volume(self, volume):
        body = {'volumeAttachment': {'volumeId': volume}}
        return self.request('POST', f'{self.path}/os-volume_attachments', body)

    def test_volume_and_port_bring_their_tags_to_a_boot(self):
        root = nova_fixtures.CinderFixture.IMAGE_BACKED_VOL
        self.volume_tags = {root: 'system', FIRST: 'system'}
        self.tag_port(0, 'web')
        self.tag_port(1, 'web')
        self.assert_refused(
            self.create([], **self.request_with(PORTS, [root])), 'web'
        )
        request = self.request_with(PORTS[:1], [root, FIRST])
        self.assert_refused(self.create([], **request), 'system')
        self.assertEqual([], self.api.get_servers())

        request['block_device_mapping_v2'][1]['tag'] = 'given'
        self.boot([], **request)

        self.assertEqual(
            {'system': root, 'given': FIRST, 'web': PORTS[0]},
            {
                device['tag']: device['id']
                for device in self.devices().values()
                if device['tag']
            },
        )

    def test_volume_and_port_bring_their_tags_to_an_attachment(self):
        self.boot([], networks='none')
        self.volume_tags = {FIRST: 'db', SECOND: 'db'}
        self.tag_port(0, 'web')
        self.tag_port(1, 'web')

        self.assertEqual(200, self.attach_port(PORTS[0]).status_code)
        attached = self.attach_untagged_volume(FIRST)
        self.assertEqual('db', attached.json()['volumeAttachment']['tag'])
        self.assert_refused(self.attach_port(PORTS[1]), 'web')
        self.assert_refused(self.attach_untagged_volume(SECOND), 'db')
        self.assertEqual(200, self.attach_volume('given', SECOND).status_code)

        self.assertLess({'web', 'db', 'given'}, set(self.devices()))

    def test_own_tag_that_is_no_tag_is_refused_with_its_owner(self):
        self.boot([], networks='none')
        for tag in ('a/b', 'a,b', 'a' * 61):
            self.volume_tags[FIRST] = tag
            refusal = self.attach_untagged_volume(FIRST)
            self.assertEqual(400, refusal.status_code)
            self.assertIn(f'Volume {FIRST} has', refusal.text)
        self.tag_port(0, 'one', 'two')
        refusal = self.attach_port(PORTS[0])
        self.assertEqual(400, refusal.status_code)
        self.assertIn(f'Port {PORTS[0]} has 2 tags', refusal.text)

    def test_refusal_for_a_shelved_server_names_the_property(self):
        self.boot([], networks='none')
        self._shelve_server(self.server)
        self.volume_tags[FIRST] = 'db'
        refusal = self.attach_untagged_volume(FIRST)
        self.assertEqual(400, refusal.status_code)
        self.assertIn('has the property outfitter:tag', refusal.text)

    def test_untagged_nics_are_attached_side_by_side(self):
        self.boot([], networks='none')
        both, results = threading.Barrier(2, timeout=20), []
        attach = manager.ComputeManager._attach_interface
        one_at_a_time = threading.Lock()

        def meet(*args):
            both.wait()
            # The fixture's database has one connection.
            with one_at_a_time:
                return attach(*args)

        def request(port):
            body = {'interfaceAttachment': {'port_id': port}}
            path = f'{self.path}/os-interface'
            results.append(self.request('POST', path, body).status_code)

        with mock.patch.object(
            manager.ComputeManager, '_attach_interface', meet
        ):
            threads = [
                threading.Thread(target=request, args=[port]) for port in PORTS
            ]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()

        self.assertEqual([200, 200], results)

    def test_change_of_tag_is_an_instance_action(self):
        self.boot(['web', 'db'])
        nic = self.devices()['web']
        for tag, message in (('new', None), ('db', 'Error')):
            self.set_tag(nic, tag)
            latest = self.api.get_instance_actions(self.server['id'])[0]
            self.assertEqual(
                ('set_device_tag', message),
                (latest['action'], latest['message']),
            )
