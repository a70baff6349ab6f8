"""The cleaner's metrics and the manual's alert rules, judged by promtool."""

import http.client
import os
import pathlib
import re
import shutil
import socket
from unittest import mock

from prometheus_client import parser

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning import metrics
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Result
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.transitions import Event
from tests import helpers
from tests import manual
from tests.unit.nova_plugin.one_time_use import histories

RULES = manual.SOURCE / 'samples/device-alerts.yaml'
CASES = pathlib.Path(__file__).with_name('alert-cases.yaml')


class MetricsTestCase(histories.HistoryTestCase):
    def setUp(self):
        super().setUp()
        self.metrics = metrics.Metrics(self.ledger)

    def value(self, name, **labels):
        registry = self.metrics.registry
        return registry.get_sample_value(f'outfitter_otu_{name}', labels)


class ValuesTest(MetricsTestCase):
    def test_devices_are_counted_as_they_are_listed(self):
        self.new_device(0)
        self.new_device(1, flagged=False)
        self.use(self.new_device(2))
        self.use(self.new_device(3))
        self.clean(self.use(self.new_device(4)))

        expected = {
            'available': 1,
            'in-use': 0,
            'dirty': 2,
            'cleaning': 1,
            'quarantined': 0,
            'retired': 0,
            'returning': None,
            'checking': None,
        }
        self.assertEqual(
            expected,
            {state: self.value('devices', state=state) for state in expected},
        )

    def test_age_runs_from_the_last_use_through_every_attempt(self):
        device = self.clean(self.use(self.new_device()))
        device = self.save(device.after(Event.RETURNED))
        self.wait(5000)
        self.assertEqual(0, self.value('oldest_dirty_age_seconds'))

        device = self.use(device)
        for _ in range(10):
            device = self.clean(device, succeeds=False, seconds=100)
        self.use(self.new_device(1))
        self.save(device.after(Event.CLEAN_STARTED))
        self.wait(30)

        self.assertEqual(1030, self.value('oldest_dirty_age_seconds'))

    def test_clean_device_that_is_not_offered_has_an_age(self):
        reason = Reason.of(Code.PORT_NOT_CLEAN, address='0000:82:00.0')
        self.save(self.new_device(1).after(Event.PORT_NOT_CLEAN, reason))
        device = self.clean(self.use(self.new_device()))
        self.wait(100)
        self.assertEqual(100, self.value('oldest_withheld_age_seconds'))
        device = self.save(device.after(Event.CHECK_NEEDED))
        self.wait(20)
        self.assertEqual(120, self.value('oldest_withheld_age_seconds'))

        self.save(device.after(Event.CHECK_PASSED).after(Event.RETURNED))

        self.assertEqual(0, self.value('oldest_withheld_age_seconds'))

    def test_unplugged_dirty_device_is_missing_until_it_is_retired(self):
        self.new_device(1, present=False)
        device = self.save(self.use(self.new_device()).having(present=False))
        self.wait(60)
        self.assertEqual(1, self.value('missing_devices'))
        self.assertEqual(0, self.value('oldest_dirty_age_seconds'))

        self.save(device.retired('Shredded'))

        self.assertEqual(0, self.value('missing_devices'))

    def test_each_channel_has_its_own_backlog(self):
        device = self.new_device()
        self.wait(100)
        self.use(device)
        self.wait(20)
        self.ledger.mark_sent(
            Channel.UPDATES, self.ledger.unsent(Channel.UPDATES, limit=1)
        )

        self.assertEqual(
            {'audit': (3, 120), 'updates': (2, 20), 'cleans': (0, 0)},
            {
                channel: (
                    self.value('unsent_events', channel=channel),
                    self.value('oldest_unsent_age_seconds', channel=channel),
                )
                for channel in Channel
            },
        )

    def test_cleans_are_counted_and_timed_by_result(self):
        start = records.now()
        self.wait(70)
        for result in (Result.FAILED, Result.FAILED, Result.INTERRUPTED):
            attempt = records.CleanAttempt(start, records.now(), result)
            self.metrics.count_clean(attempt)

        self.assertEqual(
            {
                'succeeded': (0, 0),
                'failed': (2, 140),
                'interrupted': (1, None),
                'quarantined': (0, 0),
            },
            {
                result: (
                    self.value('cleans_total', result=result),
                    self.value('clean_duration_seconds_sum', result=result),
                )
                for result in Result
            },
        )

    def test_ledger_that_cannot_be_read_does_not_look_healthy(self):
        self.assertEqual(1, self.value('ledger_readable'))
        with mock.patch.object(
            self.ledger, 'unsent', side_effect=ledger.LedgerError
        ):
            self.assertEqual(0, self.value('ledger_readable'))

        (self.ledger.folder / 'ledger.sqlite').write_text('damaged' * 1000)

        self.assertEqual(0, self.value('ledger_readable'))
        self.assertIsNone(self.value('devices', state='quarantined'))
        self.assertEqual(0, self.value('cleans_total', result='failed'))

    def test_host_without_a_ledger_has_no_devices_and_no_fault(self):
        shutil.rmtree(self.ledger.folder)
        self.assertEqual(1, self.value('ledger_readable'))
        self.assertEqual(0, self.value('devices', state='dirty'))


class ServerTest(MetricsTestCase):
    def scrape(self, address='127.0.0.1'):
        server = self.metrics.serve(address, 0)
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        client = http.client.HTTPConnection(address, server.server_port)
        self.addCleanup(client.close)
        client.request('GET', '/metrics')
        return client.getresponse().read().decode()

    def promtool(self, *arguments, **options):
        if not shutil.which('promtool') and os.environ.get('CI') != 'true':
            self.skipTest('promtool is not installed')
        return helpers.run('promtool', *arguments, **options)

    def test_scrape_is_valid_and_has_what_the_rules_and_manual_name(self):
        self.use(self.new_device())
        text = self.scrape()

        self.promtool('check', 'metrics', input=text)
        served = set(re.findall(r'^# TYPE (\w+)', text, re.MULTILINE))
        page = (manual.SOURCE / 'device-monitoring.rst').read_text()
        self.assertEqual(served, set(re.findall(r'outfitter_otu_\w+', page)))
        samples = [
            sample
            for family in parser.text_string_to_metric_families(text)
            for sample in family.samples
        ]
        for name, label, value in re.findall(
            r'(outfitter_\w+)(?:\{(\w+)!?="(.*?)"\})?', RULES.read_text()
        ):
            self.assertIn(
                (name, value),
                [(one.name, one.labels.get(label, '')) for one in samples],
            )

    def test_rules_are_valid_and_fire_only_when_they_should(self):
        self.promtool('check', 'rules', '--lint-fatal', RULES)
        self.promtool('test', 'rules', CASES)
        for alert in re.findall(r'alert: (\w+)', RULES.read_text()):
            self.assertIn(f'alertname="{alert}"', CASES.read_text())

    def test_address_may_be_ipv6(self):
        try:
            socket.create_server(('::1', 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest('This machine has no IPv6 loopback address.')
        self.assertIn('outfitter_otu_ledger_readable 1', self.scrape('::1'))

    def test_port_in_use_is_an_error_that_names_the_options(self):
        taken = self.enterContext(socket.create_server(('127.0.0.1', 0)))
        _, port = taken.getsockname()
        with self.assertRaisesRegex(
            metrics.CannotListen,
            f'port {port} of 127.0.0.1: Address already in use.*listen_port',
        ):
            self.metrics.serve('127.0.0.1', port)
