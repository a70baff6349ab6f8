"""What the tests of device tags share."""

import hashlib
import hmac
import logging
from unittest import mock

import fixtures
from nova.api import auth
from nova.api import wsgi
from nova.tests import fixtures as nova_fixtures
from nova.virt.libvirt import driver
from oslo_log import formatters
from oslo_utils.fixture import uuidsentinel

from nova_plugin.api import metadata
from tests import documents
from tests.functional.nova_plugin import base

NETWORK = nova_fixtures.NeutronFixture.network_1['id']
VERSION_1_1 = {'X_Outfitter_API_Version': '1.1'}
VERSION_1_5 = {'X_Outfitter_API_Version': '1.5'}


def _tagged(tag):
    return {'tag': tag} if tag else {}


def blank_disk(tag):
    return {
        'source_type': 'blank',
        'destination_type': 'local',
        'volume_size': 1,
        **_tagged(tag),
    }


class TagsTestCase(base.NovaTestCase):
    def setUp(self):
        super().setUp()
        self.start_compute()

    def create(self, nics, disks=(), specs=None, **options):
        server = self._build_server(
            flavor_id=self._create_flavor(ephemeral=2, extra_spec=specs),
            networks=[{'uuid': NETWORK} | _tagged(tag) for tag in nics],
        )
        root = {
            'source_type': 'image',
            'destination_type': 'local',
            'uuid': server['imageRef'],
            'boot_index': 0,
        }
        server['block_device_mapping_v2'] = [root, *map(blank_disk, disks)]
        return self.request('POST', '/servers', {'server': server | options})

    def boot(self, nics, disks=(), **options):
        server = self.create(nics, disks, **options).json()['server']
        self.server = self._wait_for_state_change(server, 'ACTIVE')
        self.path = f'/servers/{server["id"]}'
        return self.server

    def attach_nic(self, tag):
        body = {'interfaceAttachment': {'net_id': NETWORK, 'tag': tag}}
        return self.request('POST', f'{self.path}/os-interface', body)

    def attach_volume(self, tag, volume=uuidsentinel.volume):
        body = {'volumeAttachment': {'volumeId': volume, 'tag': tag}}
        return self.request('POST', f'{self.path}/os-volume_attachments', body)

    def assert_refused(self, response, tag):
        self.assertEqual(400, response.status_code, response.text)
        self.assertIn(f"Tag '{tag}'", response.text)

    def debug_log(self):
        """Capture the plugin's log from now on, as oslo.log would write it."""
        create_context = auth.NovaKeystoneContext._create_context

        # Unlike the real middleware, Nova's fixture drops the request's ID.
        def with_request_id(environ, **options):
            request_id = environ['openstack.request_id']
            return create_context(environ, request_id=request_id, **options)

        self.enterContext(
            mock.patch.object(
                auth.NovaKeystoneContext,
                '_create_context',
                staticmethod(with_request_id),
            )
        )
        return self.useFixture(
            fixtures.FakeLogger(
                'nova_plugin',
                logging.DEBUG,
                # The fixture ignores a formatter that comes without a format.
                format='%(message)s',
                formatter=formatters.ContextFormatter,
            )
        )

    def migrate(self, confirm=True):
        with mock.patch.object(
            driver.LibvirtDriver,
            'migrate_disk_and_power_off',
            return_value='{}',
        ):
            self._migrate_server(self.server)
        if confirm:
            self._confirm_resize(self.server)

    def devices(self, **options):
        """Return the API's list, by tag or else by source."""
        response = self.request(
            'GET', f'{self.path}/devices', **options, **VERSION_1_1
        )
        return {
            device['tag'] or device['source']: device
            for device in response.json()['devices']
        }

    def set_tag(self, device, tag, **options):
        path = f'{self.path}/devices/{device["id"]}'
        return self.request(
            'PUT', path, {'device': {'tag': tag}}, **options, **VERSION_1_1
        )

    def served(self, application=None):
        """Return the list that the metadata service gives the guest."""
        return documents.by_tag(self.ask(application).json['devices'])

    def ask(
        self,
        application=None,
        method='GET',
        path='/openstack/latest/meta_data.json',
    ):
        self.flags(
            service_metadata_proxy=True,
            metadata_proxy_shared_secret='secret',
            group='neutron',
        )
        signature = hmac.new(
            b'secret', self.server['id'].encode(), hashlib.sha256
        )
        request = wsgi.Request.blank(
            path,
            method=method,
            headers={
                'X-Instance-ID': self.server['id'],
                'X-Instance-ID-Signature': signature.hexdigest(),
                'X-Tenant-ID': self.server['tenant_id'],
            },
        )
        return request.get_response(
            application or metadata.MetadataRequestHandler()
        )
