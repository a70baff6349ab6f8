"""Asking hosts. No result depends on how fast the machine is."""

import datetime
import threading
import types
import unittest
from unittest import mock

from nova import context
import oslo_messaging

from nova_plugin import rpcapi
from nova_plugin.api import cells
from nova_plugin.api import faults
from nova_plugin.api import hosts
from nova_plugin.api import threads
from outfitter import errors

LONG = 60
TIMEOUT = oslo_messaging.MessagingTimeout('No reply')


def mapping(host):
    """Return a host's mapping. Its first letter is the name of its cell."""
    cell = types.SimpleNamespace(
        uuid=host[0],
        identity=host[0],
        database_connection='sqlite://',
        transport_url='none:///',
    )
    return types.SimpleNamespace(host=host, cell_mapping=cell)


def echo(context, host, timeout):
    return [host]


class HostsTest(unittest.TestCase):
    def setUp(self):
        self.context = context.RequestContext(is_admin=True, overwrite=False)
        self.client = mock.create_autospec(rpcapi.Client, instance=True)
        self.client.read_clock.return_value = 1000
        self.hosts = hosts.Hosts(self.client)
        self.set_timeouts(LONG)
        self.patch(hosts, 'LOG')
        self.patch(hosts, 'CONF', mock.Mock(rpc_response_timeout=LONG))
        self.patch(cells.database, 'create_context_manager')
        self.services = self.patch(cells, '_services')
        self.services.side_effect = lambda context, names: [
            types.SimpleNamespace(host=name, last_seen_up=None)
            for name in sorted(names)
        ]
        groups = self.patch(cells.servicegroup, 'API').return_value
        groups.service_is_up = lambda service: 'down' not in service.host
        self.unstuck = threading.Event()
        self.addCleanup(self.unstuck.set)

    def patch(self, *arguments):
        return self.enterContext(mock.patch.object(*arguments))

    def set_timeouts(self, seconds):
        self.patch(hosts, 'TIMEOUT', seconds)
        self.patch(hosts, '_LEAST_TIMEOUT', seconds)
        self.patch(cells, 'TIMEOUT', seconds)

    def stuck(self, *args, **kwargs):
        self.unstuck.wait(LONG)

    def ask_all(self, names, question=echo):
        mappings = list(map(mapping, names))
        return self.hosts.ask_all(self.context, mappings, question)

    def assert_change_refused(self, code, change):
        with self.assertRaises(faults.Refusal) as caught:
            self.hosts.change(self.context, mapping('a1'), change)
        self.assertIs(code, caught.exception.error_code)
        return caught.exception.explanation

    def test_only_a_host_that_is_down_or_was_asked_is_unreachable(self):
        outcomes = {
            'a-silent': TIMEOUT,
            'a-plain': rpcapi.HostUnsupported(),
            'a-unsent': rpcapi.QueueUnreachable(),
            'a-failing': oslo_messaging.RemoteError(),
        }

        def question(context, host, timeout):
            if host != 'a1':
                raise outcomes[host]
            return []

        self.assertEqual(
            {
                'a1': [],
                'a-down': 'unreachable',
                'a-silent': 'unreachable',
                'a-plain': 'unsupported',
                'a-unsent': 'unknown',
                'a-failing': 'unknown',
            },
            self.ask_all(['a1', 'a-down', *outcomes], question),
        )

    def test_every_host_is_asked_while_the_silent_ones_are_waited_for(self):
        self.patch(hosts, '_WINDOW_TIMEOUT', 0)
        silent = [f'a{number:03}' for number in range(200)]

        def question(context, host, timeout):
            self.assertEqual(LONG, timeout)
            if host in silent:
                self.stuck()
                raise TIMEOUT
            self.unstuck.set()
            return [host]

        self.assertEqual(
            dict.fromkeys(silent, 'unreachable') | {'az': ['az']},
            self.ask_all([*silent, 'az'], question),
        )

    def test_host_that_is_asked_late_gets_less_time_but_not_too_little(self):
        self.patch(hosts, '_LEAST_TIMEOUT', LONG - 2)
        clock = self.patch(hosts, 'time')
        clock.monotonic.side_effect = [0, 0, 1, 2 * LONG]

        self.assertEqual(
            {'a1': LONG, 'a2': LONG - 1, 'a3': LONG - 2},
            self.ask_all(
                ['a1', 'a2', 'a3'], lambda context, host, timeout: timeout
            ),
        )

    def test_host_with_the_oldest_heartbeat_is_asked_first(self):
        self.patch(hosts, '_WINDOW', 1)
        self.patch(hosts, '_WINDOW_TIMEOUT', LONG)
        self.services.side_effect = None
        self.services.return_value = [
            types.SimpleNamespace(
                host=host,
                last_seen_up=datetime.datetime(2026, 12, 1, 9, 30, second),
            )
            for host, second in (('a1', 50), ('a2', 10), ('a3', 40))
        ]
        question = mock.Mock()

        self.ask_all(['a1', 'a2', 'a3'], question)

        self.assertEqual(
            ['a2', 'a3', 'a1'], [call.args[1] for call in question.mock_calls]
        )

    def test_cell_is_asked_while_another_cell_is_waited_for(self):
        def check_queue(context):
            if context.cell_uuid == 'a':
                waited.append(self.unstuck.wait(LONG))
                raise ConnectionRefusedError

        def question(context, host, timeout):
            self.unstuck.set()
            return [host]

        waited = []
        self.client.check_queue.side_effect = check_queue

        self.assertEqual(
            {'a1': 'unknown', 'a-down': 'unreachable', 'b1': ['b1']},
            self.ask_all(['a1', 'a-down', 'b1'], question),
        )
        self.assertEqual([True], waited)

    def test_queue_that_fails_during_a_list_is_sent_no_more_questions(self):
        self.patch(hosts, '_WINDOW_TIMEOUT', 0)
        asked = []

        def check_queue(context):
            if self.client.check_queue.call_count > 1:
                self.unstuck.set()
                raise ConnectionRefusedError

        def question(context, host, timeout):
            asked.append(host)
            self.stuck()
            raise rpcapi.QueueUnreachable

        self.client.check_queue.side_effect = check_queue

        answers = self.ask_all(
            [f'a{number}' for number in range(99)], question
        )

        self.assertEqual(['unknown'] * 99, list(answers.values()))
        self.assertEqual(hosts._WINDOW, len(asked))

    def test_stuck_cell_holds_few_threads_and_works_when_it_is_back(self):
        find_services = self.services.side_effect
        self.services.side_effect = self.stuck
        self.set_timeouts(0.001)
        change = mock.Mock()

        for _ in range(10):
            self.assertEqual({'a1': 'unknown'}, self.ask_all(['a1']))
            self.assert_change_refused(errors.Code.CELL_UNREACHABLE, change)

        self.assertLessEqual(self.services.call_count, cells._CHECK_THREADS)
        self.set_timeouts(LONG)
        self.services.side_effect = find_services
        self.assertEqual({'b1': ['b1']}, self.ask_all(['b1']))
        self.unstuck.set()
        self.assertEqual({'a1': ['a1']}, self.ask_all(['a1']))
        change.assert_not_called()

    def test_change_is_not_sent_to_a_host_that_does_not_answer(self):
        self.client.read_clock.side_effect = TIMEOUT
        change = mock.Mock()

        message = self.assert_change_refused(errors.Code.HOST_TIMEOUT, change)

        self.assertIn('Nothing was changed', message)
        change.assert_not_called()

    def test_change_has_a_deadline_by_the_hosts_clock_if_it_takes_one(self):
        change = mock.Mock()
        for now, deadline in ((1000, 1000 + LONG), (None, None)):
            self.client.read_clock.return_value = now
            self.hosts.change(self.context, mapping('a1'), change)
            change.assert_called_with(mock.ANY, 'a1', deadline=deadline)

    def test_change_that_may_have_been_sent_is_never_called_unsent(self):
        for fault in (TIMEOUT, rpcapi.QueueUnreachable(), threads.Stuck()):
            message = self.assert_change_refused(
                errors.Code.HOST_TIMEOUT, mock.Mock(side_effect=fault)
            )
            self.assertIn('may have made the change', message)


class DatabaseUrlTest(unittest.TestCase):
    def test_mysql_gets_timeouts_and_keeps_the_operators_settings(self):
        self.assertEqual(
            'mysql+pymysql://nova:p%40ss@db/cell1?charset=utf8'
            '&connect_timeout=5&read_timeout=30&write_timeout=5',
            cells._with_timeouts(
                'mysql+pymysql://nova:p%40ss@db/cell1?charset=utf8'
                '&read_timeout=30'
            ),
        )
