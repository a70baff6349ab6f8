"""The error codes of the devices routes, and what a refusal shows and logs."""

from unittest import mock

from nova import context
from nova import exception
from nova import objects
from nova import utils
from nova.compute import api
import oslo_messaging
from oslo_utils.fixture import uuidsentinel

from nova_plugin import rpcapi
from nova_plugin.compute import device_tags
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import stored
from tests.functional.nova_plugin.device_tags import tags

ODD = 'a\n\x1b[2J\x9b'
ESCAPED = r'a\n\x1b[2J\x9b'


class RefusalTest(tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        self.boot(nics=[ODD, None], disks=[ODD])
        self.nic = self.devices()['port']['id']

    def put(self, tag='new', device=None, **options):
        path = f'{self.path}/devices/{device or self.nic}'
        body = {'device': {'tag': tag}}
        return self.request('PUT', path, body, **options, **tags.VERSION_1_5)

    def assert_code(self, status, code, response):
        self.assertEqual(
            (status, f'outfitter.{code}'),
            (response.status_code, response.json().get('error_code')),
            response.text,
        )

    def instance(self):
        return objects.Instance.get_by_uuid(
            context.get_admin_context(), self.server['id']
        )

    def update_instance(self, **fields):
        instance = self.instance()
        instance.update(fields)
        instance.save()

    def test_bad_tag_device_or_server_has_its_code(self):
        self.assert_code(400, 'tag.duplicate', self.put(ODD))
        self.assert_code(400, 'tag.unstorable', self.put('\U0001f4be'))
        self.assert_code(400, 'request.invalid', self.put('a/b'))
        self.assert_code(404, 'server_device.not_found', self.put(device='no'))
        self.assert_code(
            400,
            'tag.duplicate',
            self.request(
                'POST',
                f'{self.path}/os-interface',
                {'interfaceAttachment': {'net_id': tags.NETWORK, 'tag': ODD}},
                **tags.VERSION_1_5,
            ),
        )
        self.assertNotIn('error_code', self.set_tag({'id': 'no'}, 'a').json())

        instance = self.instance()
        added = devices.Device(
            'disk.local', 'ephemeral', location=devices.Location()
        )
        metadata = stored.encode(
            devices.Inventory(instance.host, (added,)), None
        )
        stored.save(context.get_admin_context(), instance.uuid, metadata)
        self.assert_code(
            409, 'server_device.untaggable', self.put(device=added.id)
        )

        self.path = f'/servers/{uuidsentinel.other}'
        self.assert_code(404, 'server.not_found', self.put())

    def test_state_of_the_server_or_its_host_has_its_code(self):
        with mock.patch.object(device_tags, '_LOCK_SECONDS', 0.1):
            response = utils.synchronized(self.server['id'])(self.put)()
        self.assert_code(409, 'server.busy', response)

        manager = self.computes['compute1'].manager
        with mock.patch.object(manager._tags, '_is_supported', False):
            self.assert_code(409, 'host.unsupported', self.put())
        with mock.patch.object(
            rpcapi.Client,
            'set_device_tag',
            side_effect=oslo_messaging.MessagingTimeout('No reply'),
        ):
            self.assert_code(409, 'host.timeout', self.put())
        with mock.patch.object(
            api.servicegroup.API, 'service_is_up', return_value=False
        ):
            self.assert_code(409, 'host.down', self.put())

        self.update_instance(task_state='migrating')
        self.assert_code(409, 'server.busy', self.put())
        self.update_instance(task_state=None, vm_state='rescued')
        self.assert_code(409, 'server.invalid_state', self.put())
        self.update_instance(vm_state='active', locked=True)
        self.assert_code(
            409, 'server.locked', self.put(client=self.api_fixture.api)
        )

    def test_refusal_from_a_host_that_sends_no_code_gets_one(self):
        for status, code, error in (
            (400, 'tag.duplicate', exception.ValidationError(detail=ODD)),
            (404, 'server_device.not_found', exception.DeviceNotFound(ODD)),
            (409, 'request.conflict', exception.Invalid(ODD)),
            (409, 'request.conflict', exception.Invalid(ODD, error_code='?')),
        ):
            with mock.patch.object(
                device_tags.DeviceTags, 'set_tag', side_effect=error
            ):
                response = self.put()
            self.assert_code(status, code, response)
            self.assertEqual(ESCAPED, message_of(response))

    def test_control_characters_are_escaped_in_messages_and_the_log(self):
        log = self.debug_log()
        malformed = f'{ODD}/'
        responses = [
            self.put(ODD),
            self.put(malformed),
            self.create(nics=[ODD, ODD]),
            self.create(nics=[malformed]),
            self.attach_nic(ODD),
            self.attach_nic(malformed),
            self.attach_volume(ODD),
            self.attach_volume(malformed),
        ]
        with mock.patch('nova_plugin.api.device_tags.tag_rules'):
            responses += [self.attach_nic(ODD), self.attach_volume(ODD)]
        self.set_tag(self.devices()['root'], f'{ODD}2')
        self._reboot_server(self.server, hard=True)

        for response in responses:
            self.assertEqual(400, response.status_code)
            self.assertIn(ESCAPED, message_of(response))
            self.assertTrue(message_of(response).isprintable())
        self.assertIn(f"from None to '{ESCAPED}2'", log.output)
        self.assertNotRegex(log.output, '[\x1b\x9b]')

    def test_debug_log_has_each_decision_with_its_request_id(self):
        log = self.debug_log()

        refused, accepted = (
            self.put(tag).headers['X-OpenStack-Request-ID']
            for tag in (ODD, 'new')
        )

        self.assertRegex(
            log.output, f'{refused}.*tag.duplicate.*is already on port'
        )
        self.assertRegex(
            log.output,
            f'{accepted}.*The address of NIC .* is trusted.*0000:00:03.0',
        )


def message_of(response):
    body = response.json()
    body.pop('error_code', None)
    (fault,) = body.values()
    return fault['message']
