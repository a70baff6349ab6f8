"""What the proxy passes on to Nova, and what it refuses or hides."""

import http.client
import os
import signal

import psutil

from cloud_sandbox import process
from cloud_sandbox.lab import machines
from cloud_sandbox.lab import netns
from tests.system.neutron_ovs_ext import base

META_GATEWAY, PORT = base.META_GATEWAY, base.PROXY_PORT


class ProxyTest(base.HostTestCase):
    @classmethod
    def start_agent(cls, **sections):
        # Every test here runs beside a web server, as on a controller.
        if 'apache' not in vars(cls):
            cls.apache = cls.enterClassContext(base.web_server(cls.host, 80))
        super().start_agent(**sections)

    def ask_from_the_host(self, address, port, path):
        connection = http.client.HTTPConnection(address, port, timeout=10)
        self.addCleanup(connection.close)
        with netns.entered(self.host.name):
            connection.connect()
        return machines.ask(connection, path)

    def test_guests_own_identity_and_forwarding_headers_are_dropped(self):
        guest = self.boot(ips=['10.1.0.5'])
        names = (
            'Forwarded',
            'X-Forwarded-For',
            'X-Forwarded-Host',
            'X-Instance-ID',
            'X-Instance-ID-Signature',
            'X-Metadata-Provider',
            'X-Metadata-Provider-Signature',
            'X-Tenant-ID',
            'X_Instance_ID',
            'x-instance-id',
        )

        self.assert_served(guest, headers=dict.fromkeys(names, 'forged'))

        headers = self.relay.requests[-1].headers
        self.assertNotIn('forged', str(headers))
        self.assertEqual(['10.1.0.5'], headers.get_all('X-Forwarded-For'))

    def test_guest_can_post_its_password(self):
        connection = self.boot(3).connect()
        self.addCleanup(connection.close)

        connection.request('POST', '/openstack/latest/password', 'sealed')

        self.assertEqual(200, connection.getresponse().status)
        self.assertEqual(
            'sealed', base.cloud().compute.get_server_password(self.servers[3])
        )

    def test_connections_to_nova_are_reused_between_guests(self):
        guests = [self.boot(0), self.boot(1)]
        self.relay.requests.clear()

        for guest in guests * 10:
            self.assert_served(guest)

        self.assertLess(
            len({request.peer for request in self.relay.requests}), 5
        )

    def test_unknown_source_is_refused(self):
        refusal = self.ask_from_the_host(META_GATEWAY, PORT, machines.PATH)
        self.assertEqual(403, refusal.status)

    def test_proxy_is_unprivileged_and_listens_on_tap_meta_only(self):
        proxy = psutil.Process(self.proxy_pid())
        listening = self.host.run('ss', '-Hltnp').splitlines()

        self.assertEqual('nobody', proxy.username())
        self.assertEqual(
            {
                f'{META_GATEWAY}%tap-meta:{PORT}',
                f'[{base.V6}]%tap-meta:{PORT}',
            },
            {line.split()[3] for line in listening if 'haproxy' in line},
        )

    def test_guest_gets_no_statistics_and_reaches_nothing_else(self):
        guest = self.boot(is_port_security_enabled=False)
        self.enterContext(base.web_server(self.host, 8000))
        for address in (META_GATEWAY, self.host.address):
            guest.run('ip', 'route', 'add', address, 'via', base.V4)

        for path in ('/admin/stats', '/metrics'):
            self.assertEqual(404, guest.get(path).status)
            self.assertEqual(path, self.relay.requests[-1].path)
        for address, port in (
            (base.V4, 8000),
            (base.V6, 8000),
            (META_GATEWAY, PORT),
            (META_GATEWAY, 8000),
            (self.host.address, 8000),
        ):
            with self.assertRaises(TimeoutError, msg=address):
                guest.connect(address, port, timeout=1)

    def test_killed_proxy_comes_back_with_every_entry(self):
        guest = self.boot()
        os.kill(self.proxy_pid(), signal.SIGKILL)
        self.await_answer(guest)
        self.assertIn('The metadata proxy died', self.host.log())

    def test_limits_hold_for_one_guest_and_spare_the_next(self):
        greedy, bystander = self.boot(0), self.boot(1)
        # Another project's port may name any instance; Nova refuses it.
        impostor = self.plug(self.new_port(1, project_id='another'))
        self.start_agent(
            metadata_rate_limiting={
                'rate_limit_enabled': True,
                'ip_versions': '4,6',
                'base_window_duration': 600,
                'base_query_rate_limit': 4,
            },
            outfitter={
                'metadata_connections_per_guest': 2,
                'metadata_prometheus_port': 9101,
            },
        )

        self.assertEqual(
            [greedy.port.device_id] * 4 + [429] * 2,
            [base.told(greedy, address) for address in (base.V4, base.V6) * 3],
        )
        held = [greedy.connect(address) for address in (base.V4, base.V6)]
        process.wait_until(
            lambda: greedy.get() is None, 'its connections are capped', 10
        )
        self.await_active(impostor.port)
        self.assertEqual([404] * 4, [base.told(impostor) for _ in range(4)])
        held += [impostor.connect() for _ in range(2)]
        self.assert_served(bystander)
        for connection in held:
            connection.close()
        process.wait_until(greedy.get, 'the cap is lifted', 10)

        metrics = self.ask_from_the_host('127.0.0.1', 9101, '/metrics').body
        self.assertIn(
            'haproxy_frontend_http_requests_total{proxy="guests"}', metrics
        )

    def test_address_given_to_another_port_never_has_the_former_identity(self):
        self.start_agent(METADATA={'provider_cidr': '100.100.0.0/30'})
        first = self.boot(0, ['10.1.0.5'])
        self.network = self.new_network()
        second = self.plug(self.new_port(1, ['10.1.0.5']))
        process.wait_until(
            lambda: 'ERROR' in self.log_line(second.port.id, 'are in use'),
            'the full range is logged',
        )
        self.assert_silent(second)
        self.assert_served(first)
        status, table = self.command('status')
        self.assertEqual(1, status)
        self.assertIn(f'Port {second.port.id} is not served', table)
        self.addCleanup(first.connect(source=('10.1.0.5', 40000)).close)

        with self.asking(second, timeout=1) as answers:
            machines.unplug([first])
            self.await_answer(second)

        self.assertLessEqual(set(answers), {None, second.port.device_id})
        self.assert_served(second, source=('10.1.0.5', 40000))
        stored = process.wait_until(
            lambda: self.stored(second), 'the record is saved'
        )
        self.assertEqual('100.100.0.2', stored)
