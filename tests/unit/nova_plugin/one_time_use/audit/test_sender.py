"""A host's sending of its ledger's history, through faults of the API."""

import contextlib
import io
import json
import logging
import sqlite3
import tempfile
import unittest
from unittest import mock
import uuid

from keystoneauth1 import loading
from oslo_config import cfg
from oslo_utils import timeutils
import requests

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.audit import client
from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import hosts
from nova_plugin.one_time_use.audit import sender
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.transitions import Event
from outfitter import json_body
from tests.unit.nova_plugin.one_time_use.audit import histories

INTERVAL = 2


def new_device(text=None):
    return records.Device(
        id=str(uuid.uuid4()),
        address='0000:81:00.0',
        model='1b36:0010',
        reason=text and Reason.of(Code.CLEANER_MESSAGE, text=text),
    )


class SenderTest(unittest.TestCase):
    def setUp(self):
        root = self.enterContext(tempfile.TemporaryDirectory())
        self.ledger = ledger.Ledger(root, 'compute1')
        self.ledger.create()
        self.clock = self.enterContext(mock.patch.object(sender, 'time'))
        self.clock.monotonic.return_value = 0
        self.log = self.enterContext(mock.patch.object(sender, 'LOG'))
        self.trail = histories.Api()
        self.api = mock.Mock(wraps=self.trail)
        self.sender = sender.Sender(self.api, self.ledger, INTERVAL)

    def run_for(self, seconds):
        end = self.clock.monotonic() + seconds
        while self.clock.monotonic() < end:
            self.clock.monotonic.return_value += self.sender.step()

    def logged(self, level):
        calls = self.log.log.call_args_list
        return sum(call.args[0] == getattr(logging, level) for call in calls)

    def unsent(self):
        return self.ledger.count_unsent(Channel.AUDIT)

    def test_backlog_goes_in_batches_and_an_idle_host_only_beats(self):
        self.ledger.save(*(new_device() for _ in range(130)))
        self.run_for(100)
        self.assertEqual([(100, 30), (30, 0), (0, 0)], self.trail.reports)

    def test_long_and_broken_text_fits_the_apis_limits(self):
        self.ledger.save(*(new_device('\udcff' * 9000) for _ in range(20)))
        self.run_for(1)
        for call in self.api.report.call_args_list:
            body = json.dumps(call.args[0]).encode()
            json_body.parse(body)
            self.assertLess(len(body), 110_000)
        self.assertEqual(20, self.trail.count_events())

    def test_lost_answers_double_nothing_and_are_logged_once(self):
        def lose_answer(*args, **kwargs):
            self.trail.report(*args, **kwargs)
            raise client.Unavailable('Timed out')

        self.ledger.save(new_device(), new_device())
        self.api.report.side_effect = lose_answer
        self.run_for(300)
        self.assertEqual((2, 1), (self.unsent(), self.logged('WARNING')))
        self.assertLess(self.api.report.call_count, 26)
        self.api.report.side_effect = None
        self.run_for(1)
        self.assertEqual((0, 2), (self.unsent(), self.trail.count_events()))
        self.log.info.assert_called_once()

    def test_refused_entry_is_kept_and_counted_and_blocks_no_other(self):
        def refuse(events, *args, **kwargs):
            if 'poison' in json.dumps(events):
                raise client.Refused('400')
            self.trail.report(events, *args, **kwargs)

        self.ledger.save(*map(new_device, (None, 'poison', None, None)))
        self.api.report.side_effect = refuse
        self.run_for(700)
        self.assertEqual((1, 3), (self.unsent(), self.trail.count_events()))
        self.assertEqual((0, 1), self.trail.reports[-1])
        self.assertEqual(1, self.logged('ERROR'))
        self.api.report.side_effect = None
        self.run_for(600)
        self.assertEqual((0, 4), (self.unsent(), self.trail.count_events()))

    def test_api_that_refuses_everything_puts_no_entry_aside(self):
        self.ledger.save(new_device())
        self.api.report.side_effect = client.Refused('500')
        self.run_for(10)
        self.api.report.side_effect = None
        self.run_for(1)
        self.assertEqual((0, 0), (self.unsent(), self.logged('ERROR')))

    def test_trail_that_is_restored_from_a_backup_is_filled_again(self):
        self.ledger.save(new_device())
        self.run_for(1)
        database = self.trail.engine.raw_connection().driver_connection
        backup = database.serialize()
        self.ledger.save(new_device(), new_device())
        self.run_for(1)
        database.deserialize(backup)
        self.assertEqual(1, self.trail.count_events())

        self.clock.monotonic.return_value += 60
        self.sender.step()
        (host,) = hosts.unheard(self.trail.engine)
        self.assertEqual(('behind', 2), (host.status, host.unsent))
        self.run_for(1)
        self.assertEqual((0, 3), (self.unsent(), self.trail.count_events()))
        self.assertEqual([], hosts.unheard(self.trail.engine))

    def test_damaged_entry_is_reported_as_lost(self):
        self.ledger.save(new_device(), new_device())
        file = self.ledger.folder / 'ledger.sqlite'
        with contextlib.closing(sqlite3.connect(file)) as db, db:
            db.execute("UPDATE events SET record = '{' WHERE id = 2")
        with self.assertLogs(ledger.__name__, 'ERROR'):
            self.run_for(100)
        self.assertEqual([(1, 0), (0, 0)], self.trail.reports)
        (host,) = hosts.unheard(self.trail.engine)
        self.assertEqual('lost-events', host.status)

    def test_host_without_devices_reports_rarely_and_warns_of_nothing(self):
        self.sender = sender.Sender(self.api, None, INTERVAL)
        self.api.report.side_effect = client.Unavailable('409')
        self.run_for(10)
        self.api.report.side_effect = None
        self.run_for(500)
        self.assertEqual([(0, 0)] * 2, self.trail.reports)
        self.assertFalse(self.api.report.call_args.args[1].has_ledger)
        self.assertEqual(0, self.logged('WARNING'))

    def test_ledger_keeps_an_unfinished_use_beyond_the_limit(self):
        timeutils.set_time_override(histories.START)
        self.addCleanup(timeutils.clear_time_override)
        self.ledger.save(device := new_device())
        self.ledger.save(device.after(Event.CLAIMED, instance_id='a'))
        self.ledger.mark_sent(Channel.UPDATES, [1, 2])
        timeutils.advance_time_seconds(2 * 86400)
        for days, kept in ((0, 2), (3, 2), (1, 1)):
            self.sender = sender.Sender(self.api, self.ledger, INTERVAL, days)
            self.run_for(1)
            self.assertEqual(kept, len(self.ledger.history(device.id)))


class ClientTest(unittest.TestCase):
    def setUp(self):
        self.conf = cfg.ConfigOpts()
        loading.register_auth_conf_options(self.conf, 'placement')
        loading.register_session_conf_options(self.conf, 'placement')
        loading.register_adapter_conf_options(self.conf, 'placement')
        client.register(self.conf)

    def configure(self, own=''):
        file = self.enterContext(tempfile.NamedTemporaryFile('w'))
        file.write(
            '[placement]\nauth_type = admin_token\ntoken = placements\n'
            'endpoint = http://cloud.invalid\nregion_name = North\n'
            'valid_interfaces = internal\ncafile = /ca.pem\n'
            'endpoint_override = http://placement.invalid\n'
            f'[outfitter_audit]\n{own}'
        )
        file.flush()
        self.conf([f'--config-file={file.name}'])
        return client.connect(self.conf)

    def test_placements_settings_are_used_except_its_endpoint(self):
        api = self.configure()
        self.assertEqual(
            ('placements', '/ca.pem', 60, 'North', ['internal'], None),
            (
                *(api.get_token(), api.session.verify, api.session.timeout),
                *(api.region_name, api.interface, api.endpoint_override),
            ),
        )

    def test_own_settings_come_first(self):
        api = self.configure(
            'auth_type = admin_token\ntoken = own\nendpoint = http://x.invalid'
            '\nregion_name = South\ncafile = /own.pem\ntimeout = 5\n'
        )
        self.assertEqual(
            ('own', '/own.pem', 5, 'South'),
            (
                *(api.get_token(), api.session.verify, api.session.timeout),
                api.region_name,
            ),
        )

    def test_only_the_apis_own_answer_means_stored(self):
        self.configure()
        api = client.Client(self.conf, 'compute1')
        summary = entries.Summary()
        send = self.enterContext(mock.patch.object(requests.Session, 'send'))
        for status, error in (
            *((status, client.Refused) for status in (400, 413, 500)),
            *(
                (s, client.Unavailable)
                for s in (200, 204, 302, 403, 404, 409, 503)
            ),
        ):
            send.return_value = response = requests.Response()
            response.status_code, response.raw = status, io.BytesIO(b'Text')
            with self.assertRaises(error) as raised:
                api.report([], summary)
            self.assertIs(error, type(raised.exception))
        for after in (None, 0):
            body = json.dumps({'report': {'resend_after': after}}).encode()
            send.return_value = response = requests.Response()
            response.status_code, response.raw = 200, io.BytesIO(body)
            self.assertEqual(after, api.report([], summary))
        send.side_effect = requests.ConnectionError()
        self.assertRaises(client.Unavailable, api.report, [], summary)
