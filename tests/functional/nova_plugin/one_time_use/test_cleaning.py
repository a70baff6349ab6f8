"""The cleaner's work, with real Placement and a stand-in for the erase."""

from concurrent import futures
import dataclasses
import threading

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import pci_reset
from nova_plugin.one_time_use.cleaning import loop
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import placement
from tests.functional.nova_plugin.one_time_use import otu
from tests.message_queue import MessageQueue

FIRST, SECOND, THIRD = (f'0000:81:0{slot}.0' for slot in range(3))


class Killed(BaseException):
    pass


def raising(error):
    def action(job):
        raise error

    return action


class CleaningTest(otu.OtuTestCase):
    def setUp(self):
        super().setUp()
        self.queue = MessageQueue(self)

    def notifications(self):
        return [
            (sent['event_type'], sent['payload'])
            for sent in self.queue.messages
            if sent['event_type'].startswith('otu_device.clean.')
        ]

    def test_only_a_used_idle_device_is_cleaned_recorded_and_notified(self):
        self.start(count=3, serials=True)
        server, _ = self.boot(), self.boot()
        (address,) = self.devices_of(server)
        self.delete(server)

        self.clean()
        self.clean()

        self.assertEqual([address], self.eraser.calls)
        self.assertNotIn(address, self.reserved())
        history = self.show(address)['history']
        (event,) = (entry for entry in history if entry['clean'])
        entries = self.ledger().history(self.show(address)['id'])
        (stored,) = (entry for entry in entries if entry.clean)
        ((name, payload),) = self.notifications()
        self.assertEqual('otu_device.clean.end', name)
        self.assertEqual(
            {
                'nova_object.name': 'DeviceCleanPayload',
                'nova_object.namespace': 'outfitter',
                'nova_object.version': '1.1',
                'nova_object.data': {
                    'id': stored.id,
                    'host': 'compute1',
                    'address': address,
                    'serial': f'S-{address}',
                    'resource_class': otu.CLASS,
                    'instance_id': server['id'],
                    'project_id': server['tenant_id'],
                    'method': 'eraser',
                    'result': 'succeeded',
                    'reason': 'Cleaned: eraser.',
                    'reason_code': 'cleaned',
                    'erased': True,
                    'verified': False,
                    'uncovered_bytes': None,
                    'started_at': event['clean']['started_at'],
                    'finished_at': event['clean']['finished_at'],
                },
            },
            payload,
        )
        self.assertEqual(server['id'], event['instance_id'])

    def test_failures_wait_then_quarantine_until_an_operator_asks_again(self):
        self.start(count=1)
        self.use()
        self.eraser.before = raising(base.Failed('The drive said no.'))
        for _ in range(2):
            self.clean(delay=3600)
        self.assertEqual(1, len(self.eraser.calls))
        self.eraser.before = raising(KeyError('a bug'))
        self.clean(delay=-1)
        self.assertIn("KeyError('a bug')", self.show(FIRST)['reason'])
        self.eraser.before = raising(base.Failed('The drive said no.'))
        for _ in range(3):
            self.clean(delay=-1)

        device = self.show(FIRST)
        self.assertEqual(
            ('quarantined', 'Clean 3 of 3 failed. The drive said no.'),
            (device['state'], device['reason']),
        )
        self.assertEqual('clean-failed', device['reason_code'])
        self.assertEqual({FIRST}, self.reserved())
        self.assertEqual(
            ['otu_device.clean.error'] * 3,
            [name for name, _ in self.notifications()],
        )

        self.eraser.before = raising(base.Unfit('It is worn out.'))
        self.otu('POST', f'/compute1/{FIRST}/clean', status=202)
        self.clean()
        self.assertEqual('It is worn out.', self.show(FIRST)['reason'])
        self.assertEqual({FIRST: 'quarantined'}, self.states())

    def test_each_single_run_reports_a_device_that_stays_dirty(self):
        self.start(count=1)
        self.use()
        self.eraser.before = raising(base.Failed('The drive said no.'))
        work = loop.Loop(self.cleaner(delay=3600), lambda: None, 1)

        for why in ('The drive said no.', 'failed less than 3600 s ago'):
            (report,) = work.run_once()
            self.assertFalse(report.is_finished)
            self.assertIn(why, report.message)

    def test_interrupted_clean_starts_again_once_its_orphan_has_ended(self):
        self.start(count=1)
        self.use()
        self.eraser.before = raising(Killed())
        self.assertRaises(Killed, self.clean)
        self.eraser.before = lambda job: None

        with self.ledger().working(FIRST):
            self.assertRaises(device_store.Refused, self.clean, delay=3600)
            self.assertEqual(
                'outfitter.otu_device.cleaning',
                self.error_code(
                    'POST', f'/compute1/{FIRST}/release', {'reason': 'Now'}
                ),
            )
            self.assertEqual({FIRST}, self.reserved())
        self.clean(delay=3600)

        self.assertEqual(
            ['interrupted', 'succeeded'],
            [
                payload['nova_object.data']['result']
                for _, payload in self.notifications()
            ],
        )
        self.assert_nothing_leaked_or_stranded()

    def test_unreserving_during_a_clean_gives_nobody_the_device(self):
        self.start(count=1)
        self.use()

        def meddle(job):
            self.reserve(FIRST, 0)
            self.boot(state='ERROR')
            self.assertEqual({FIRST}, self.reserved())

        self.eraser.before = meddle
        self.clean()

        self.assertEqual('Cleaned: eraser.', self.show(FIRST)['reason'])
        self.assert_nothing_leaked_or_stranded()

    def test_return_is_checked_by_generation_and_outlasts_an_outage(self):
        self.start(count=1)
        self.use()
        puts = []

        def contend(method, url, call):
            if method == 'put':
                puts.append(url)
                if len(puts) > 1:
                    raise placement.PlacementError('Placement is down.')
                self.reserve(FIRST)
            return call()

        with self.placement_calls(contend):
            self.assertRaises(placement.PlacementError, self.clean)
        self.assertEqual(({FIRST}, 2), (self.reserved(), len(puts)))
        self.assertEqual({FIRST: 'cleaning'}, self.states())

        self.clean()
        self.assertEqual(
            (set(), [FIRST]), (self.reserved(), self.eraser.calls)
        )

    def test_allocated_device_and_one_with_no_cleaner_are_left_alone(self):
        self.start()
        self.use(), self.use()
        consumer = {
            'allocations': {
                self.providers()[FIRST]: {'resources': {otu.CLASS: 1}}
            },
            'project_id': 'p',
            'user_id': 'u',
        }
        (device, _) = self.ledger().devices()
        self.ledger().save(device.having(confirmed=None))
        self.reserve(FIRST, 0)
        url = '/allocations/5a4d0b0c-0000-4000-8000-000000000001'
        self.placement.put(url, consumer, version='1.12')

        self.clean(addresses=[FIRST])

        self.assertEqual([], self.eraser.calls)
        self.assertEqual({FIRST, SECOND}, self.reserved())
        self.assertIn('waits for an operator', self.show(SECOND)['reason'])
        self.assertEqual(
            'outfitter.otu_device.allocated',
            self.error_code('POST', f'/compute1/{FIRST}/clean'),
        )
        self.placement.delete(url)
        self.assert_nothing_leaked_or_stranded()

    def test_drive_does_not_return_after_a_mere_reset(self):
        self.start(count=1, serials=True)
        self.use()
        self.eraser = pci_reset.ResetCleaner(None)
        self.clean()

        self.assertEqual({FIRST: 'quarantined'}, self.states())
        self.assertIn('no cleaner of the profile', self.show(FIRST)['reason'])

    def test_device_that_two_profiles_match_waits_and_says_which(self):
        self.start(count=1, serials=True)
        self.use()
        chain = {'e': self.eraser}
        both = [
            profiles.Profile('drives', [otu.CLASS], [], chain, 600),
            profiles.Profile('gpus', [], ['0000:8*:00.0'], chain, 600),
        ]
        cleaner = dataclasses.replace(self.cleaner(), profiles=both)

        (report,) = loop.Loop(cleaner, lambda: None, 1).run_once()

        self.assertEqual(
            ('dirty', []), (report.device.state, self.eraser.calls)
        )
        for text in (
            report.message,
            self.show(FIRST)['reason'],
            *cleaner.dry_run(),
        ):
            self.assertIn('profiles drives and gpus match', text)
        self.assert_nothing_leaked_or_stranded()

    def test_cleaner_may_have_the_kernel_remove_and_rescan_its_device(self):
        self.start(count=1)
        self.use()

        def rescan(job):
            self.machine.unplug(FIRST)
            self.audit()
            self.hardware(count=1)

        self.eraser.before = rescan
        self.clean()
        self.audit()

        self.assertEqual({FIRST: 'available'}, self.states())

    def test_dry_run_says_what_it_would_do_and_does_nothing(self):
        self.start(count=3)
        used, replaced = self.use(), self.use()
        (free,) = {FIRST, SECOND, THIRD} - {used, replaced}
        self.machine.plug(replaced, '1234:5678')
        before = self.ledger().devices()

        self.assertCountEqual(
            [
                f'{used} dirty: would be cleaned with e',
                f'{free} available: would be left alone. Only a dirty device '
                f'is cleaned. Cleaners: e.',
                f'{replaced} dirty: would be refused. The kernel has '
                f"1234:5678 at the device's address, and not 8086:1533.",
            ],
            self.cleaner().dry_run(),
        )
        self.assertEqual(before, self.ledger().devices())
        self.assertEqual([], self.eraser.calls)

    def test_service_finds_devices_by_itself_and_cleans_them_together(self):
        self.start()
        together = threading.Barrier(2, timeout=60)
        self.eraser.before = lambda job: together.wait()
        stop = threading.Event()
        work = loop.Loop(self.cleaner(), lambda: None, workers=2)
        with futures.ThreadPoolExecutor(1) as pool:
            running = pool.submit(work.run, 0.05, stop)
            try:
                self.delete(self.boot(self.flavor_for('nvme:2')))
                self._wait_for_assert(
                    lambda: self.assertEqual(
                        {'available'}, {*self.states().values()}
                    ),
                    max_retries=100,
                )
            finally:
                stop.set()
            running.result()

        self.assertCountEqual([FIRST, SECOND], self.eraser.calls)
