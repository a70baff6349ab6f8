"""The metadata API: locked user data, and a database that is down."""

import base64
import contextlib
import threading
from unittest import mock

from nova import objects
from nova.api import wsgi
from nova.api.metadata import base
from nova.api.metadata import handler
from oslo_db import exception as db_exception

from nova_plugin.api import metadata
from nova_plugin.api import recent_reads
from tests.functional.nova_plugin.device_tags import tags

SECRET = b'#cloud-config\npassword: hunter2\n'
LOCKED = {'outfitter:user_data': 'locked'}
USER_DATA = '/openstack/latest/user_data'
SPELLINGS = (
    USER_DATA,
    '/openstack/2012-08-10/user_data/',
    '/openstack/latest/x/../user%5Fdata',
    '/latest/user-data',
    '/2009-04-04/user-data/',
    '/ec2/1.0//./user-data',
)
THE_REST = (
    '/openstack/latest/',
    '/openstack/latest/meta_data.json',
    '/openstack/latest/network_data.json',
    '/openstack/latest/password',
    '/openstack/latest/vendor_data.json',
    '/latest/',
    '/latest/meta-data/hostname',
)
# A read of the API database, and one of the cell's.
READS = (
    (objects.InstanceMapping, 'get_by_instance_uuid'),
    (objects.Instance, 'get_by_uuid'),
)


class MetadataTest(tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        # Nova answers from its cache throughout a test.
        self.flags(metadata_cache_expiration=3600, group='api')
        self.enterContext(mock.patch.object(recent_reads, '_FRESH_SECONDS', 0))
        self.boot(nics=['web'], user_data=base64.b64encode(SECRET).decode())
        self.application = metadata.MetadataRequestHandler()

    def get(self, path, **options):
        return self.ask(self.application, path=path, **options)

    def set_properties(self, properties):
        self.request('PUT', f'{self.path}/metadata', {'metadata': properties})

    def test_locked_user_data_is_refused_on_every_path_and_only_it(self):
        for path in SPELLINGS:
            self.assertEqual(SECRET, self.get(path).body, path)

        self.set_properties(LOCKED)

        for path, status in (
            dict.fromkeys(SPELLINGS, 403) | dict.fromkeys(THE_REST, 200)
        ).items():
            response = self.get(path)
            self.assertEqual(status, response.status_int, path)
            self.assertNotIn(b'hunter2', response.body)
        self.assertEqual(403, self.get(USER_DATA, method='HEAD').status_int)
        self.assertIn('outfitter:user_data', self.get(USER_DATA).text)
        upstream = self.ask(handler.MetadataRequestHandler(), path=USER_DATA)
        self.assertEqual(SECRET, upstream.body)

        for properties, status in (
            ({'outfitter:user_data': 'Unlocked'}, 200),
            ({'Outfitter:User_Data': 'lockd'}, 403),
            ({}, 200),
        ):
            self.set_properties(properties)
            self.assertEqual(status, self.get(USER_DATA).status_int)

        self.set_properties(LOCKED)
        self._delete_server(self.server)
        self.assertEqual(403, self.get(USER_DATA).status_int)

    def test_lock_holds_for_a_guest_that_nova_knows_by_its_address(self):
        self.set_properties(LOCKED)
        self.flags(service_metadata_proxy=False, group='neutron')
        request = wsgi.Request.blank(USER_DATA, remote_addr='192.0.2.5')

        with mock.patch.object(
            base.neutron.API,
            'get_fixed_ip_by_address',
            return_value={'instance_uuid': self.server['id']},
        ):
            response = request.get_response(self.application)

        self.assertEqual(403, response.status_int)

    @contextlib.contextmanager
    def database_down(self, read, hangs):
        is_back = threading.Event()

        def fail(*args, **kwargs):
            if hangs:
                is_back.wait(60)
            raise db_exception.DBConnectionError

        with (
            mock.patch.object(*read, side_effect=fail) as failing,
            mock.patch.object(recent_reads, '_TIMEOUT', 0.5 if hangs else 60),
        ):
            try:
                yield
            finally:
                is_back.set()
        # The other requests have not waited for the database.
        failing.assert_called_once()
        self.application._reads._failed_at.clear()

    def test_cached_server_is_answered_while_a_database_is_down(self):
        # Nova's cache is filled by a request that reads nothing of ours.
        self.get('/latest/meta-data/hostname')
        for read in READS:
            for hangs in (False, True):
                with self.database_down(read, hangs):
                    served = self.served(self.application)
                    self.assertEqual({('nic', 'web')}, set(served))
                    self.assertEqual(SECRET, self.get(USER_DATA).body)

        # What has been read since is newer than Nova's cache.
        self.set_properties(LOCKED)
        self.set_tag(self.devices()['web'], 'new')
        current = self.served(self.application)
        self.assertEqual({('nic', 'new')}, set(current))
        self.assertEqual(403, self.get(USER_DATA).status_int)
        with self.database_down(READS[0], hangs=False):
            self.assertEqual(current, self.served(self.application))
            self.assertEqual(403, self.get(USER_DATA).status_int)

    def test_lock_that_only_novas_cache_has_holds_without_a_database(self):
        self.assertEqual(SECRET, self.get(USER_DATA).body)
        self.set_properties(LOCKED)
        self.application._cache.delete(f'metadata-{self.server["id"]}')
        self.get('/latest/meta-data/hostname')

        with self.database_down(READS[1], hangs=False):
            self.assertEqual(403, self.get(USER_DATA).status_int)
