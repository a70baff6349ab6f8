"""The proxy's configuration in a real HAProxy, with no agent and no switch.

Requests come straight from Meta IPs. Small servers stand in for Nova, since
they have to be slow, frozen or dead on request.
"""

import collections
import contextlib
import dataclasses
import http.client
import http.server
import pathlib
import resource
import subprocess
import tempfile
import threading
import time
import unittest
import uuid

from cloud_sandbox import process
from cloud_sandbox.lab import netns
from neutron_ovs_ext import settings
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import runtime
from tests.system.neutron_ovs_ext import relay
from tests.unit.neutron_ovs_ext import samples

NOVA = ('127.0.0.11', '127.0.0.12')
# HAProxy's own default would make these requests wait for half a minute.
PATIENCE = 5


class Nova(relay.Server):
    def __init__(self, address):
        self.paths = collections.Counter()
        self.is_awake = threading.Event()
        self.is_awake.set()
        super().__init__((address, 8775), _Handler)

    def __exit__(self, *error):
        self.is_awake.set()
        super().__exit__(*error)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'

    def do_GET(self):
        self.server.paths[self.path] += 1
        self.server.is_awake.wait()
        if self.path == '/slow':
            time.sleep(1.5)
        self.send_response(200)
        self.send_header('Content-Length', 0)
        self.end_headers()

    def log_message(self, *args):
        pass


class HAProxyTest(unittest.TestCase):
    def setUp(self):
        self.host, self.guests = (f'proxy-{uuid.uuid4()}' for _ in range(2))
        for name in (self.host, self.guests):
            process.run('ip', 'netns', 'add', name)
            self.addCleanup(process.run, 'ip', 'netns', 'delete', name)
        peer = f'eth0 netns {self.guests}'
        for name, command in (
            (self.host, 'link set lo up'),
            (self.host, f'link add tap-meta up type veth peer {peer}'),
            (self.host, 'address add 240.0.0.1/24 dev tap-meta'),
            (self.host, 'route add 240.0.0.0/16 via 240.0.0.254'),
            (self.guests, 'link set lo up'),
            (self.guests, 'link set eth0 up'),
            (self.guests, 'address add 240.0.0.254/24 dev eth0'),
            (self.guests, 'route add local 240.0.1.0/24 dev lo'),
        ):
            process.run('ip', '-netns', name, *command.split())
        with netns.entered(self.host):
            self.novas = [self.enterContext(Nova(ip)) for ip in NOVA]
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        self.runtime = runtime.Runtime(self.folder)

    def launch(self, text, name=paths.DAEMON_CONFIG):
        (self.folder / name).write_text(text)
        proxy = self.enterContext(
            subprocess.Popen(
                [
                    *('ip', 'netns', 'exec', self.host),
                    *('haproxy', '-db', '-f', self.folder / name),
                ],
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        self.addCleanup(proxy.kill)
        return proxy

    def start(self, nova=NOVA[:1], **changes):
        options = dataclasses.replace(
            samples.OPTIONS, ip_versions=(4,), folder=self.folder, **changes
        )
        (self.folder / paths.MAP).touch()
        proxy = self.launch(config.render(options, nova, config.Log.BUFFER))
        process.wait_until(
            lambda: self.runtime.pid() == proxy.pid, 'HAProxy runs', 10, 0.02
        )
        self.ports = iter(range(257, 511))
        return proxy

    def new_ports(self, project, count=1):
        """Return the Meta IPs of ports that each name another instance."""
        made = [samples.RANGE.address(next(self.ports)) for _ in range(count)]
        entries = {}
        for address in made:
            identity = guests.Identity(str(uuid.uuid4()), project, '')
            entries |= config.map_entries(address, identity, '')
        self.runtime.apply(difference.between(entries, {}))
        return [address.ipv4 for address in made]

    def connect(self, source):
        connection = http.client.HTTPConnection(
            '240.0.0.1', 80, PATIENCE, (source, 0)
        )
        self.addCleanup(connection.close)
        with netns.entered(self.guests):
            connection.connect()
        return connection

    def status(self, connection, path='/latest'):
        with contextlib.suppress(ConnectionError):
            connection.request('GET', path)
            response = connection.getresponse()
            response.read()
            return response.status

    def ask(self, source, path='/latest'):
        with contextlib.closing(self.connect(source)) as connection:
            return self.status(connection, path)

    def hold(self, source, count):
        """Open connections, and return how many of them are answered."""
        statuses = [self.status(self.connect(source)) for _ in range(count)]
        return statuses.count(200)

    def test_second_haproxy_cannot_share_the_address(self):
        self.start()

        for bind in ('240.0.0.1:80 interface tap-meta', '240.0.0.1:80', ':80'):
            second = self.launch(
                f'listen other\n bind {bind}\n timeout client 1s\n',
                'other.cfg',
            )
            self.assertIn(
                'Address already in use', second.communicate(timeout=30)[1]
            )

    def test_slow_answer_gets_the_time_that_timeout_server_gives_it(self):
        for seconds, status in ((1, 504), (90, 200)):
            timeouts = settings.Timeouts(30, 32, seconds, 30, 30)
            proxy = self.start(timeouts=timeouts)

            self.assertEqual(status, self.ask(*self.new_ports('a'), '/slow'))

            logged = ' 504 ' in str(self.runtime.log())
            self.assertEqual(status == 504, logged)
            proxy.kill()
            proxy.wait()

    def cut_off(self, address, action='--append'):
        process.run(
            *('ip', 'netns', 'exec', self.host, 'iptables', action, 'INPUT'),
            *('--destination', address, '--jump', 'DROP'),
        )

    def test_no_request_is_lost_when_an_address_of_novas_goes_silent(self):
        self.start(NOVA)
        (port,) = self.new_ports('a')
        # These leave idle connections to both addresses, which are reused.
        self.assertEqual([200] * 4, [self.ask(port) for _ in range(4)])
        self.assertEqual(
            [2, 2], [nova.paths['/latest'] for nova in self.novas]
        )

        self.cut_off(NOVA[0])

        self.assertEqual([200] * 6, [self.ask(port) for _ in range(6)])
        self.assertIn('healthy/nova1 is DOWN', str(self.runtime.log()))
        self.cut_off(NOVA[0], '--delete')
        process.wait_until(
            lambda: self.ask(port, '/back') and self.novas[0].paths['/back'],
            'the address is used again',
            30,
        )

    def test_address_that_accepts_but_does_not_answer_is_avoided(self):
        self.novas[0].is_awake.clear()
        self.start(NOVA)
        (port,) = self.new_ports('a')

        process.wait_until(
            lambda: 'nova1 is DOWN' in str(self.runtime.log()),
            'it is down',
            30,
        )

        self.assertEqual([200] * 4, [self.ask(port) for _ in range(4)])

    def test_nova_is_still_asked_if_it_is_too_busy_for_any_check(self):
        for nova in self.novas:
            nova.is_awake.clear()
        self.start(NOVA)
        process.wait_until(
            lambda: 'no server available' in str(self.runtime.log()),
            'both are down',
            30,
        )

        for nova in self.novas:
            nova.is_awake.set()

        self.assertEqual(200, self.ask(*self.new_ports('a')))

    def test_project_past_its_cap_keeps_two_connections_for_each_port(self):
        self.start(connections_per_guest=4, connections_per_project=6)

        held = [self.hold(port, 5) for port in self.new_ports('greedy', 3)]

        self.assertEqual([4, 2, 2], held)
        self.assertEqual(4, self.hold(*self.new_ports('another'), 5))

    def test_projects_that_fill_the_proxy_keep_no_port_from_its_answer(self):
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limit)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit[1], limit[1]))
        self.start()
        for project in range(9):
            for port in self.new_ports(f'greedy-{project}', 16):
                for _ in range(32):
                    self.connect(port)
        process.wait_until(
            lambda: self.runtime.connections() >= 4096, 'it is full', 10
        )

        self.assertEqual(2, self.hold(*self.new_ports('another'), 3))

    def test_request_reaches_nova_only_when_it_is_complete_and_small(self):
        self.start(timeouts=settings.Timeouts(30, 32, 32, 1, 30))
        (port,) = self.new_ports('a')

        for length, body, status in (
            (100, b'x', 408),
            (10**6, b'x' * 20000, 413),
        ):
            connection = self.connect(port)
            connection.request(
                'GET', '/body', body, {'Content-Length': str(length)}
            )
            self.assertEqual(status, connection.getresponse().status)

        self.assertEqual({}, self.novas[0].paths)

    def test_many_long_entries_are_changed_at_once(self):
        self.start()
        first = {f'240.0.1.{n}': f'{n}/' + 'a' * 600 for n in range(200)}
        second = {f'240.0.1.{n}': 'b' * 600 for n in range(100, 250)}

        for before, after in (({}, first), (first, second)):
            self.runtime.apply(difference.between(after, before))
            self.assertEqual(after, self.runtime.entries())
