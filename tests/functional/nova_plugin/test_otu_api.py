"""``/otu-devices``."""

import threading
from unittest import mock

from nova import policy
from nova import service

from nova_plugin.api import fleet
from tests.functional.nova_plugin import otu

FIRST, SECOND = '0000:81:00.0', '0000:81:01.0'
DEVICE = f'/compute1/{FIRST}'


class ApiTest(otu.OtuTestCase):
    def test_list_marks_the_hosts_that_are_down_silent_or_stock(self):
        for number in (1, 2, 3):
            self.start(f'compute{number}', count=1)
        self.flags(compute_driver='libvirt.LibvirtDriver')
        stock = {'nova-compute': 'nova.compute.manager.ComputeManager'}
        with mock.patch.dict(service.SERVICE_MANAGERS, stock):
            self.start('compute4', count=1)
        self.api.put_service_force_down(
            self.computes['compute2'].service_ref.uuid, True
        )
        answer = threading.Event()
        self.addCleanup(answer.set)
        self.computes['compute3'].manager.otu_devices.list = answer.wait

        with mock.patch.object(fleet, 'PATIENCE', 3):
            listed = self.otu('GET')

        self.assertEqual(
            [('compute1', FIRST, otu.CLASS, 'available')],
            [
                (x['host'], x['address'], x['resource_class'], x['state'])
                for x in listed['otu_devices']
            ],
        )
        self.assertEqual(
            [
                {'host': 'compute2', 'status': 'unreachable'},
                {'host': 'compute3', 'status': 'unreachable'},
                {'host': 'compute4', 'status': 'unsupported'},
            ],
            listed['silent_hosts'],
        )
        for host, cause in (('2', 'is down'), ('4', 'does not run')):
            body = self.otu('GET', f'/compute{host}/{FIRST}', status=409)
            self.assertIn(cause, body['conflictingRequest']['message'])

    def test_release_needs_a_reason_and_an_idle_device_and_is_recorded(self):
        self.start()
        server = self.boot()
        (address,) = self.devices_of(server)
        path = f'/compute1/{address}'
        reason = {'reason': "Erased by hand'; DROP TABLE devices; -- %s {0} é"}
        self.otu('POST', f'{path}/release', reason, 409)
        self.otu('POST', f'{path}/clean', status=409)
        self.delete(server)
        dirty = self.otu('GET', '?state=dirty&host=compute1')['otu_devices']
        self.assertEqual([address], [x['address'] for x in dirty])
        for body in (
            {},
            {'reason': ' '},
            {'reason': 'x' * 256},
            {'reason': 1},
        ):
            self.otu('POST', f'{path}/release', body, 400)

        self.otu('POST', f'/compute1/{dirty[0]["id"]}/release', reason)

        self.assertEqual(set(), self.reserved())
        (event,) = (x for x in self.show(address)['history'] if x['user_id'])
        self.assertEqual(f'Released: {reason["reason"]}', event['reason'])
        self.assertEqual(server['user_id'], event['user_id'])
        self.otu('POST', f'{path}/release', reason, 409)

    def test_operator_can_have_an_unused_device_cleaned(self):
        self.start(count=1)
        self.otu('POST', f'{DEVICE}/clean', status=202)
        self.assertEqual({FIRST}, self.reserved())
        self.clean()
        self.assertEqual(
            (set(), [FIRST]), (self.reserved(), self.eraser.calls)
        )

    def test_bad_requests_and_all_but_admins_are_refused(self):
        self.start(count=1)
        for path, status in {
            '?state=broken': 400,
            '?colour=red': 400,
            '?host=nowhere': 404,
            f'/nowhere/{FIRST}': 404,
            f'/compute1/{SECOND}': 404,
        }.items():
            self.otu('GET', path, status=status)
        old = self.request('GET', 'otu-devices', X_Outfitter_API_Version='1.1')
        self.assertEqual(404, old.status_code)

        self.flags(enforce_new_defaults=True, group='oslo_policy')
        policy.reset()
        member = self.api_fixture.api
        for method, path, body in (
            ('GET', '', None),
            ('GET', DEVICE, None),
            ('POST', f'{DEVICE}/clean', None),
            ('POST', f'{DEVICE}/release', {'reason': 'Mine'}),
        ):
            self.otu(method, path, body, 403, client=member)
        self.assertEqual({FIRST: 'available'}, self.states())
