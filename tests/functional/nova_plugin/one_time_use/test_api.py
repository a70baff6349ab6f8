"""``/otu-devices``."""

import json
import threading
import time
from unittest import mock

from nova import exception
from nova import policy
from nova import service

from nova_plugin import rpcapi
from nova_plugin.api import hosts
from nova_plugin.compute import endpoint
from nova_plugin.compute import one_time_use
from nova_plugin.one_time_use.store import placement
from osc_plugin import resources
from tests.functional.nova_plugin import test_client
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

        with mock.patch.object(hosts, 'TIMEOUT', 3):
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
        for host, code in (('2', 'down'), ('4', 'unsupported')):
            self.assertEqual(
                f'outfitter.host.{code}',
                self.error_code('GET', f'/compute{host}/{FIRST}'),
            )
        with mock.patch.object(hosts, 'TIMEOUT', 0.2):
            self.assertEqual(
                'outfitter.host.timeout',
                self.error_code('GET', f'/compute3/{FIRST}'),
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
        self.assertEqual(
            'outfitter.host.unsupported',
            self.error_code('POST', f'{DEVICE}/retire', {'reason': 'Worn'}),
        )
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
            self.error_code('POST', f'{DEVICE}/clean', None),
        )

    def test_nothing_is_changed_late_or_through_a_cell_that_is_down(self):
        self.start(count=1, release=False)
        release = ('POST', f'{DEVICE}/release', {'reason': 'Never used'})
        self.check_queue.side_effect = ConnectionRefusedError
        self.assertEqual(
            'outfitter.cell.unreachable', self.error_code(*release)
        )
        for version, status in (('1.5', 'unknown'), ('1.4', 'unreachable')):
            self.assertEqual(
                [{'host': 'compute1', 'status': status}],
                self.otu('GET', version=version)['silent_hosts'],
            )
        self.check_queue.side_effect = None

        tracker = self.computes['compute1'].manager.rt
        with_devices = tracker.with_devices

        def after_an_hours_wait_for_the_lock(action):
            later = mock.Mock(time=lambda: time.time() + 3600)
            with mock.patch.object(rpcapi, 'time', later):
                return with_devices(action)

        tracker.with_devices = after_an_hours_wait_for_the_lock
        for request in (
            release,
            ('POST', f'{DEVICE}/clean', None),
            ('POST', f'{DEVICE}/retire', {'reason': 'Worn'}),
            ('POST', '/compute1/clean-new', None),
            ('POST', '/compute1/release-new', {'reason': 'Never used'}),
        ):
            self.assertEqual(
                'outfitter.host.timeout', self.error_code(*request)
            )
        self.assertTrue(self.show(FIRST)['new'])
        self.assertFalse(self.show(FIRST)['retired'])

    def test_bad_requests_and_all_but_admins_are_refused(self):
        self.start(count=1)
        for path, (status, code) in {
            '?state=broken': (400, 'request.invalid'),
            '?limit=-1': (400, 'request.invalid'),
            f'?limit={"9" * 5000}': (400, 'request.invalid'),
            '?marker=compute1': (400, 'request.invalid'),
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
                self.error_code('POST', f'{DEVICE}/clean', None),
            )
        old = self.request('GET', 'otu-devices', X_Outfitter_API_Version='1.1')
        self.assertEqual(404, old.status_code)
        self.otu('POST', '/compute1/clean-new', None, 404, '1.4')
        self.otu('POST', '/compute1/clean-new', {'all': True}, 400, '1.5')
        self.otu('POST', '/compute1/release-new', {}, 400, '1.5')
        self.otu('POST', f'{DEVICE}/retire', {'reason': 'Worn'}, 404, '1.4')
        self.otu('POST', f'{DEVICE}/retire', {'reason': ' '}, 400, '1.5')
        for query in ('state=retired', 'limit=1', 'marker=compute1/'):
            self.otu('GET', f'?{query}', None, 400, '1.4')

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


class CommandsTest(test_client.ClientMixin, otu.OtuTestCase):
    def run_command(self, action, *arguments):
        """Return what a command prints, and its warnings."""
        with mock.patch('osc_plugin.v1.otu_device.LOG') as log:
            printed = self.openstack(f'otu device {action}', *arguments)
        warnings = (call.args for call in log.warning.call_args_list)
        return printed, ' '.join(args[0] % args[1:] for args in warnings)

    def test_operator_is_told_whether_a_device_is_erased(self):
        self.start(count=2, release=False)
        self.connect()
        device = ('compute1', FIRST)
        _, warned = self.run_command(
            'release', 'compute1', '--new', '--reason=From the maker'
        )
        self.assertEqual(2, warned.count('is NOT erased'))

        self.run_command('clean', *device)
        printed, _ = self.run_command('retire', *device, '--reason=Worn')
        self.assertIn('NOT erased, and must not leave', printed)
        self.clean()
        printed, _ = self.run_command('retire', *device, '--reason=Worn')
        self.assertIn('It is erased', printed)

        printed, _ = self.run_command('list', '-f', 'json')
        self.assertEqual(
            [('retired', True), ('available', False)],
            [(row['State'], row['Erased']) for row in json.loads(printed)],
        )
        older = self.otu('GET', '?state=quarantined', version='1.4')
        self.assertEqual(
            [FIRST], [found['address'] for found in older['otu_devices']]
        )
        self.assertEqual('', self.run_command('show', *device)[1])
        with mock.patch.object(one_time_use, '_HISTORY_LENGTH', 2):
            _, warned = self.run_command('show', *device)
        self.assertIn('otu device history', warned)
        _, warned = self.run_command('release', *device, '--reason=Repaired')
        self.assertEqual('', warned)

    def test_list_follows_the_pages_and_gathers_their_silent_hosts(self):
        self.start('compute1', count=3)
        for host in ('compute0', 'compute2'):
            self.map_host(host)
        self.connect()
        silent = {'compute0': 'unreachable', 'compute2': 'unreachable'}

        def survey(**options):
            self.transport.sent.clear()
            found, statuses = resources.OtuDevice.survey(self.nova, **options)
            self.assertEqual(
                ([FIRST, SECOND, THIRD], silent),
                ([device.address for device in found], statuses),
            )
            paths = [path for path, _ in self.transport.sent]
            return paths.count('/v2.1/otu-devices')

        self.assertEqual(1, survey())
        self.assertEqual(2, survey(page_size=2))
        self.flags(max_limit=1, group='api')
        self.assertEqual(3, survey())
        self.assertEqual(5, survey(page_size=100))
        older = self.otu('GET', version='1.4')
        self.assertEqual(
            {'otu_devices': 3, 'silent_hosts': 2},
            {key: len(value) for key, value in older.items()},
        )
