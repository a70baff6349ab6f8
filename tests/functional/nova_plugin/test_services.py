"""The list of Outfitter's services on the compute hosts."""

import json
from unittest import mock

from nova import service

from nova_plugin.compute import endpoint
from nova_plugin.one_time_use.store import presence
from outfitter import parts
from tests import clients
from tests import manual
from tests.functional.nova_plugin.one_time_use import otu
from tests.functional.nova_plugin.test_client import ClientMixin

VERSION = {'X_Outfitter_API_Version': '1.5'}
CLEANER = 'outfitter-device-cleaner'


class ServicesTest(ClientMixin, otu.OtuTestCase):
    def setUp(self):
        super().setUp()
        self.start('compute1')
        self.connect()

    def listed(self, *options):
        status, output, _ = clients.attempt_command(
            *('outfitter service list', '--check', '--service=compute'),
            *('-f', 'json', *options),
            compute=self.nova,
        )
        self.rows = json.loads(output)
        return status, [(row['Host'], row['Status']) for row in self.rows]

    def start_upstream_host(self):
        self.flags(compute_driver='libvirt.LibvirtDriver')
        self.configure([])
        manager = {'nova-compute': 'nova.compute.manager.ComputeManager'}
        with mock.patch.dict(service.SERVICE_MANAGERS, manager):
            self.start_compute('compute2')

    def test_cleaner_that_should_run_stands_out_when_it_does_not(self):
        self.assertEqual((0, [('compute1', 'ok')]), self.listed())
        self.assertEqual(
            (parts.VERSION, ['device_tags', 'one-time-use_devices']),
            (self.rows[0]['Version'], self.rows[0]['Features']),
        )
        self.flags(cleaning_profiles=['drives'], group='outfitter')
        cleaner = presence.Presence(self.ledger().folder)
        cleaner.hold()
        self.assertEqual((0, [('compute1', 'ok')] * 2), self.listed())
        cleaner.release()
        self.assertEqual(1, self.listed()[0])
        self.assertEqual(
            [CLEANER, False, 'down'],
            [self.rows[1][key] for key in ('Binary', 'Alive', 'Status')],
        )
        self.restart(specs=[otu.spec(one_time_use=None)])
        self.assertEqual((0, [('compute1', 'ok')]), self.listed())
        self.assertEqual(1, self.listed('--expect=one-time-use_devices')[0])

    def test_host_that_was_missed_stands_out_in_any_page(self):
        self.start_upstream_host()
        self.flags(max_limit=1, group='api')
        self.assertEqual(
            (1, [('compute1', 'ok'), ('compute2', 'missed')]), self.listed()
        )
        self.assertEqual(
            ['compute2'],
            manual.run_sample('sample-services', cloud=self.cloud),
        )
        (host,) = self.nova.services(binary='nova-compute', host='compute2')
        self.nova.update_service_forced_down(host, forced=True)
        self.assertEqual(('compute2', 'down'), self.listed()[1][1])
        self.nova.disable_service(host)
        self.assertEqual(
            (0, [('compute1', 'ok'), ('compute2', 'disabled')]), self.listed()
        )

    def test_host_of_the_first_release_is_not_taken_for_upstreams(self):
        with mock.patch.object(endpoint.Endpoint.target, 'version', '1.1'):
            self.restart()
            self.assertEqual((0, [('compute1', 'ok')]), self.listed())
        self.assertIsNone(self.rows[0]['Version'])

    def test_list_is_for_admins(self):
        member = self.api_fixture.other_api
        member.roles = ['member', 'reader']
        refusal = self.request(
            'GET', 'outfitter-services', None, member, **VERSION
        )
        self.assertEqual(403, refusal.status_code)
