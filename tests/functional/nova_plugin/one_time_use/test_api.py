"""``/otu-devices``."""

import json
import threading
from unittest import mock

from nova import exception
from nova import policy
from nova import service

from nova_plugin.api import otu_hosts
from nova_plugin.compute import endpoint
from nova_plugin.one_time_use.store import placement
from tests.functional.nova_plugin.one_time_use import otu

FIRST, SECOND, THIRD = (f'0000:81:0{slot}.0' for slot in range(3))
DEVICE = f'/compute1/{FIRST}'


class ApiTest(otu.OtuTestCase):
    def test_list_marks_the_hosts_that_are_down_silent_or_unsupported(self):
        for number in (1, 2, 3):
            self.start(f'compute{number}', count=1)
        self.flags(compute_driver='libvirt.LibvirtDriver')
        upstream = {'nova-compute': 'nova.compute.manager.ComputeManager'}
        with mock.patch.dict(service.SERVICE_MANAGERS, upstream):
            self.start('compute4', count=1)
        self.api.put_service_force_down(
            self.computes['compute2'].service_ref.uuid, True
        )
        answer = threading.Event()
        self.addCleanup(answer.set)
        self.computes['compute3'].manager.otu_devices.list = answer.wait

        with mock.patch.object(otu_hosts, 'RPC_TIMEOUT', 3):
            listed = self.otu('GET')

        self.assertEqual(
            [('compute1', FIRST, otu.CLASS, 'available')],
            [
                (
                    device['host'],
                    device['address'],
                    device['resource_class'],
                    device['state'],
                )
                for device in listed['otu_devices']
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
        self.computes['compute3'].manager.otu_devices.show = lambda name: (
            answer.wait()
        )
        with mock.patch.object(otu_hosts, 'RPC_TIMEOUT', 0.2):
            for host, code in (
                ('compute2', 'outfitter.host.down'),
                ('compute3', 'outfitter.host.timeout'),
                ('compute4', 'outfitter.host.unsupported'),
            ):
                self.assertEqual(
                    code, self.error_code('GET', f'/{host}/{FIRST}')
                )

    def test_release_needs_a_reason_and_an_idle_device_and_is_recorded(self):
        self.start()
        server = self.boot()
        (address,) = self.devices_of(server)
        path = f'/compute1/{address}'
        reason = {'reason': "Erased by hand'; DROP TABLE devices; -- %s {0} é"}
        for action, body in (('release', reason), ('clean', None)):
            self.assertEqual(
                'outfitter.otu_device.in_use',
                self.error_code('POST', f'{path}/{action}', body),
            )
        self.delete(server)
        dirty = self.otu('GET', '?state=dirty&host=compute1')['otu_devices']
        self.assertEqual([address], [device['address'] for device in dirty])
        for body in (
            {},
            {'reason': ' '},
            {'reason': 'x' * 256},
            {'reason': 1},
            {'reason': '\ud800'},
            {'reason': float('nan')},
            {'reason': 10**4000},
            {'reason': json.loads('[' * 200 + ']' * 200)},
        ):
            self.otu('POST', f'{path}/release', body, 400)

        self.otu('POST', f'/compute1/{dirty[0]["id"]}/release', reason)

        self.assertEqual(set(), self.reserved())
        history = self.show(address)['history']
        (event,) = (entry for entry in history if entry['user_id'])
        self.assertEqual(f'Released: {reason["reason"]}', event['reason'])
        self.assertEqual('released', event['reason_code'])
        self.assertEqual(server['user_id'], event['user_id'])
        self.assertEqual(
            'outfitter.otu_device.already_available',
            self.error_code('POST', f'{path}/release', reason),
        )

    def test_operator_can_have_an_unused_device_cleaned(self):
        self.start(count=1)
        self.otu('POST', f'{DEVICE}/clean', status=202)
        self.assertEqual({FIRST}, self.reserved())
        shown = self.show(FIRST)
        older = self.otu('GET', DEVICE, version='1.4')['otu_device']
        for new, old in (
            (shown, older),
            (shown['history'][-1], older['history'][-1]),
        ):
            self.assertEqual('clean-requested', new['reason_code'])
            self.assertEqual('An operator asked for a clean.', old['reason'])
            self.assertNotIn('reason_code', old)
        self.clean()
        self.assertEqual(
            (set(), [FIRST]), (self.reserved(), self.eraser.calls)
        )

    def test_new_devices_are_cleaned_or_released_at_once_and_no_other(self):
        self.start(count=1, serials=True)
        self.use()
        self.restart(count=3, serials=True)
        self.start('compute2', count=1, serials=True)
        self.use()
        self.restart('compute2', count=0)
        self.restart('compute2', bus=0x82, serials=True)
        # The simulated hosts share a kernel, and so its reboots.
        self.audit()

        def listed(version):
            found = self.otu('GET', '?host=compute1', version=version)
            return [device.get('new') for device in found['otu_devices']]

        def act(path, body=None, status=200):
            found = self.otu('POST', path, body, status, version='1.5')
            return [
                (device['host'], device['address'], device['state'])
                for device in found['otu_devices']
            ]

        self.assertEqual([False, True, True], listed('1.5'))
        self.assertEqual([None] * 3, listed('1.4'))
        self.assertEqual(
            [('compute1', SECOND, 'dirty'), ('compute1', THIRD, 'dirty')],
            act('/compute1/clean-new', status=202),
        )
        self.assertEqual(
            [
                ('compute2', '0000:82:00.0', 'quarantined'),
                ('compute2', '0000:82:01.0', 'available'),
            ],
            act('/compute2/release-new', {'reason': 'From the maker'}),
        )
        self.clean()
        self.assertEqual([FIRST, SECOND, THIRD], self.eraser.calls)
        self.assertEqual([], act('/compute1/release-new', {'reason': 'All'}))
        self.assertEqual({'0000:82:00.0'}, self.reserved())
        last = self.show('0000:82:01.0', 'compute2')['history'][-2]
        self.assertEqual('Released: From the maker', last['reason'])
        self.assertIsNotNone(last['user_id'])

    def test_host_of_the_last_release_still_takes_single_devices(self):
        self.enterContext(
            mock.patch.object(endpoint.Endpoint.target, 'version', '1.1')
        )
        self.start(count=1)

        refusal = self.otu('POST', '/compute1/clean-new', None, 409, '1.5')

        self.assertIn('name each', refusal['conflictingRequest']['message'])
        self.assertEqual('outfitter.host.unsupported', refusal['error_code'])
        self.otu('POST', f'{DEVICE}/clean', status=202)

        # Such a host sends neither reason codes nor error codes.
        devices = self.computes['compute1'].manager.otu_devices
        view = devices.show(FIRST)
        for record in (view, *view['history']):
            del record['reason_code']
        devices.show = lambda name: view
        devices.act_on_one = mock.Mock(side_effect=exception.Invalid('Busy.'))
        shown = self.show(FIRST)
        for record in (shown, shown['history'][-1]):
            self.assertEqual(
                ('An operator asked for a clean.', None),
                (record['reason'], record['reason_code']),
            )
        self.assertEqual(
            'outfitter.request.conflict',
            self.error_code('POST', f'{DEVICE}/clean'),
        )

    def test_bad_requests_and_all_but_admins_are_refused(self):
        self.start(count=1)
        for path, (status, code) in {
            '?state=broken': (400, 'request.invalid'),
            '?colour=red': (400, 'request.invalid'),
            '?host=%ff': (400, 'request.invalid'),
            '/compute1/%00': (400, 'request.invalid'),
            f'/compute%0a1/{FIRST}': (400, 'request.invalid'),
            '?host=nowhere': (404, 'host.not_found'),
            f'/nowhere/{FIRST}': (404, 'host.not_found'),
            f'/{"h" * 5000}/{FIRST}': (404, 'host.not_found'),
            f'/compute1/{SECOND}': (404, 'otu_device.not_found'),
            '/compute1/%25s%F0%9F%92%BE': (404, 'otu_device.not_found'),
        }.items():
            self.assertEqual(
                f'outfitter.{code}', self.error_code('GET', path, None, status)
            )

        def down(method, url, call):
            raise placement.PlacementError('Placement is down.')

        with self.placement_calls(down):
            self.assertEqual(
                'outfitter.otu_device.host_not_ready',
                self.error_code('POST', f'{DEVICE}/clean'),
            )
        old = self.request('GET', 'otu-devices', X_Outfitter_API_Version='1.1')
        self.assertEqual(404, old.status_code)
        self.otu('POST', '/compute1/clean-new', None, 404, '1.4')
        self.otu('POST', '/compute1/clean-new', {'all': True}, 400, '1.5')
        self.otu('POST', '/compute1/release-new', {}, 400, '1.5')
        self.otu('POST', f'{DEVICE}/retire', {'reason': 'Worn'}, 404, '1.4')
        self.otu('POST', f'{DEVICE}/retire', {'reason': ' '}, 400, '1.5')
        self.otu('GET', '?state=retired', None, 400, '1.4')

        self.flags(enforce_new_defaults=True, group='oslo_policy')
        policy.reset()
        member = self.api_fixture.api
        for method, path, body in (
            ('GET', '', None),
            ('GET', DEVICE, None),
            ('POST', f'{DEVICE}/clean', None),
            ('POST', f'{DEVICE}/release', {'reason': 'Mine'}),
            ('POST', f'{DEVICE}/retire', {'reason': 'Mine'}),
            ('POST', '/compute1/clean-new', None),
            ('POST', '/compute1/release-new', {'reason': 'Mine'}),
        ):
            self.otu(method, path, body, 403, '1.5', client=member)
        self.assertEqual({FIRST: 'available'}, self.states())
