"""Both notifications, from a real ledger through oslo.messaging's notifier."""

import json
import queue
import re
import threading
from unittest import mock

from nova import rpc
import nova.conf
from oslo_config import fixture
import oslo_messaging
from oslo_versionedobjects import fixture as object_fixture

from nova_plugin.compute import notifications
from nova_plugin.one_time_use import notifier
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning.notifications import DeviceCleanPayload
from nova_plugin.one_time_use.cleaning.notifications import send
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.transitions import Event
from tests import manual
from tests.message_queue import MessageQueue
from tests.unit.nova_plugin.one_time_use import histories

CONF = nova.conf.CONF
TIMEOUT = 60


class NotificationsTest(histories.HistoryTestCase):
    def setUp(self):
        super().setUp()
        self.options = self.enterContext(fixture.Config(CONF))
        CONF([], default_config_files=[])
        self.options.config(
            group='notifications', notification_format='versioned'
        )
        transport = oslo_messaging.get_notification_transport(CONF, 'fake://')
        self.enterContext(
            mock.patch.object(rpc, 'NOTIFICATION_TRANSPORT', transport)
        )
        self.queue = MessageQueue(self)
        self.sender = notifications.UpdateSender('compute1')

    def states(self):
        return [data['state'] for data in self.queue.data()]

    def fail_at(self, state):
        def refuse(message):
            if message['payload']['nova_object.data']['state'] == state:
                raise oslo_messaging.MessageDeliveryFailure('It is down.')

        self.queue.before = refuse

    def test_payload_changes_only_with_its_version(self):
        payloads = (DeviceCleanPayload, notifications.DeviceUpdatePayload)
        checker = object_fixture.ObjectVersionChecker(
            {payload.obj_name(): [payload] for payload in payloads}
        )
        self.assertEqual(
            {
                'DeviceCleanPayload': '1.1-0f2d38599b0b3dc10421ecbf5d4a390d',
                'DeviceUpdatePayload': '1.0-c4d2081c73464938aa845f7c6f16135b',
            },
            checker.get_hashes(),
        )

    def test_samples_in_the_manual_are_what_is_sent(self):
        page = (manual.SOURCE / 'device-monitoring.rst').read_text()
        samples = re.findall(r'code-block:: json\n\n((?: .*\n)+)', page)
        update, clean = map(json.loads, samples)
        device = self.new_device(
            id=update['nova_object.data']['device_id'],
            serial='S64FNE0R801',
            resource_class='CUSTOM_NVME',
            drive=records.Drive('PM9A3 3.84TB', 'GDC5602Q', percent_used=3),
        )
        self.clean(self.use(device))

        self.sender.send(self.ledger)
        send(self.ledger, 'compute1')

        entry = self.ledger.history(device.id)[-1]
        for sample in (update, clean):
            sample['nova_object.data']['id'] = entry.id
        self.assertEqual(
            [
                ('nova-compute:compute1', 'otu_device.update', update),
                (
                    'outfitter-device-cleaner:compute1',
                    'otu_device.clean.end',
                    clean,
                ),
            ],
            [
                (sent['publisher_id'], sent['event_type'], sent['payload'])
                for sent in self.queue.messages[-2:]
            ],
        )
        self.assertEqual(
            {'versioned_notifications.info'},
            {sent['topic'] for sent in self.queue.messages},
        )

    def test_every_change_is_sent_in_order_with_its_operator(self):
        device = self.use(self.new_device())
        device = self.save(device.after(Event.RELEASED), user_id='ann')
        self.save(device.retired('Worn'), user_id='bob')

        self.sender.send(self.ledger)
        self.sender.send(self.ledger)

        keys = ('old_state', 'state', 'events', 'user_id', 'retired_reason')
        self.assertEqual(
            [
                [None, 'available', [], None, None],
                ['available', 'in-use', ['claimed'], None, None],
                ['in-use', 'dirty', ['vacated'], None, None],
                ['dirty', 'returning', ['released'], 'ann', None],
                ['returning', 'retired', ['retired'], 'bob', 'Worn'],
            ],
            [[data[key] for key in keys] for data in self.queue.data()],
        )

    def test_failed_send_loses_nothing_and_is_logged_once(self):
        self.clean(self.use(self.new_device()))
        self.fail_at('dirty')

        with self.assertLogs(notifications.__name__) as log:
            self.sender.send(self.ledger)
            self.sender.send(self.ledger)

        (warning,) = log.output
        self.assertIn('It is down.', warning)
        self.assertEqual(['available', 'in-use'], self.states())
        self.fail_at(None)
        self.sender.send(self.ledger)
        self.assertEqual(
            ['available', 'in-use', 'dirty', 'cleaning', 'returning'],
            self.states(),
        )

    def test_repeat_has_the_same_id(self):
        self.new_device()
        with (
            mock.patch.object(
                self.ledger, 'mark_sent', side_effect=ledger.LedgerError
            ),
            self.assertLogs(notifications.__name__),
        ):
            self.sender.send(self.ledger)
        self.sender.send(self.ledger)

        first, second = self.queue.data()
        self.assertEqual(first, second)

    def test_outbox_is_emptied_while_notifications_are_off(self):
        for slot, (kind, drivers) in enumerate(
            (
                ('unversioned', ['messagingv2']),
                ('versioned', ['noop']),
                ('both', []),
            )
        ):
            CONF.set_override('notification_format', kind, 'notifications')
            CONF.set_override(
                'driver', drivers, 'oslo_messaging_notifications'
            )
            self.clean(self.use(self.new_device(slot)))

            self.sender.send(self.ledger)
            send(self.ledger, 'compute1')

            self.assertEqual([], self.queue.messages)
            self.assertEqual({}, self.ledger.unsent(Channel.UPDATES))
            self.assertEqual({}, self.ledger.unsent(Channel.CLEANS))
            self.assertNotEqual({}, self.ledger.unsent(Channel.AUDIT))

    def test_cleaner_sends_all_of_a_backlog_after_an_outage(self):
        device = self.use(self.new_device())
        self.clean(self.clean(self.clean(device, False), False))
        self.queue.before = mock.Mock(side_effect=OSError)
        with self.assertRaises(notifier.NotSent):
            send(self.ledger, 'compute1')
        self.queue.before.side_effect = None

        unsent = self.ledger.unsent
        with mock.patch.object(
            self.ledger, 'unsent', lambda channel: unsent(channel, limit=2)
        ):
            send(self.ledger, 'compute1', retry=2)

        self.assertEqual(
            [
                ('otu_device.clean.error', 'ERROR', 2),
                ('otu_device.clean.error', 'ERROR', 2),
                ('otu_device.clean.end', 'INFO', 2),
            ],
            [
                (sent['event_type'], sent['priority'], sent['retry'])
                for sent in self.queue.messages
            ],
        )

    def test_blocked_send_delays_neither_the_ledger_nor_the_exit(self):
        senders, is_back = queue.Queue(), threading.Event()
        self.addCleanup(is_back.set)

        def block(message):
            senders.put(threading.current_thread())
            is_back.wait()

        self.queue.before = block
        device = self.new_device()
        self.sender.start(self.ledger, 0.01)
        thread = senders.get(timeout=TIMEOUT)

        self.claim(device)
        self.sender.stop()

        self.assertTrue(thread.daemon)
        is_back.set()
        thread.join(TIMEOUT)
        self.assertFalse(thread.is_alive())
        self.assertEqual(['available', 'in-use'], self.states())
