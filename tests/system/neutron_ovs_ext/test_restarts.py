"""Starting, failing to start and starting again."""

import json

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import machines
from tests.system.neutron_ovs_ext import base
from tests.system.neutron_ovs_ext import test_forwarding

HIDE_HAPROXY = 'mount --bind /dev/null "$(command -v haproxy)"; exec "$@"'


class RestartTest(base.HostTestCase):
    def store(self, guest, **values):
        self.host.run(
            *('ovs-vsctl', 'set', 'Port', guest.name),
            *(
                f'other_config:outfitter_metadata_{key}={json.dumps(value)}'
                for key, value in values.items()
            ),
        )

    def stored_port(self, guest):
        return json.loads(json.loads(f'"{self.stored(guest, "port")}"'))

    def test_record_of_another_release_is_safe_and_loses_no_key(self):
        guest = self.boot(is_port_security_enabled=False)
        client = test_forwarding.routed_client(guest)
        self.host.kill(hosts.AGENT)
        port = self.stored_port(guest)
        # As the first release wrote it, and with keys of a later one.
        for name in ('mac', 'fixed_ips'):
            port.pop(name, None)
        self.store(guest, port=json.dumps({**port, 'later': [1]}), later='2')

        with (
            self.undisturbed(guest),
            self.asking(client, [base.V4], timeout=1) as answers,
        ):
            self.start_agent()

        self.assertEqual({None}, set(answers))
        process.wait_until(
            lambda: len(self.stored_port(guest).get('fixed_ips', ())) == 2,
            'the record is brought up to date',
            60,
        )
        self.assertEqual([1], self.stored_port(guest)['later'])
        self.assertEqual('2', self.stored(guest, 'later'))
        self.neutron.update_port(guest.port, device_id='')
        process.wait_until(
            lambda: not self.stored(guest, 'later'), 'the record is erased', 60
        )

    def test_agent_that_stops_and_starts_drops_no_request(self):
        guest = self.boot()
        address = self.stored(guest)

        with self.undisturbed(guest):
            self.host.stop_agent()
            self.start_agent()
            # The agent removes its old flows only at the next change.
            self.boot(1)
            process.wait_until(
                lambda: self.log_line('cleanup stale flows'),
                'the agent has removed its stale flows',
                60,
            )
            self.assert_served(guest)

        self.assertEqual(address, self.stored(guest))

    def test_ports_that_left_while_the_agent_was_stopped_are_removed(self):
        before = self.flows_and_entries()
        unplugged, deleted, down = (self.boot(server) for server in range(3))
        self.host.kill(hosts.AGENT)
        machines.unplug([unplugged])
        self.neutron.delete_port(deleted.port)
        self.neutron.update_port(down.port, is_admin_state_up=False)

        self.start_agent()

        process.wait_until(
            lambda: self.flows_and_entries() == before,
            'the flows and entries are gone',
            60,
        )
        self.assertEqual(['', ''], [self.stored(deleted), self.stored(down)])

    def test_switch_that_restarts_serves_the_same_addresses(self):
        guest = self.boot()
        address = self.stored(guest)

        self.host.kill('ovs-vswitchd')
        self.host.start_switch()

        self.await_answer(guest, base.V4)
        self.await_answer(guest, base.V6)
        self.assertEqual(address, self.stored(guest))

    def test_bridge_that_is_deleted_comes_back(self):
        guest = self.boot()

        self.host.run('ovs-vsctl', 'del-br', 'br-meta')

        self.await_answer(guest, base.V4)
        self.await_answer(guest, base.V6)

    def test_start_recovers_from_a_lost_socket_on_a_host_without_ipv6(self):
        guest = self.boot()
        self.host.kill(hosts.AGENT)
        (self.proxy_folder / 'haproxy.sock').unlink()
        self.host.run('sysctl', 'net.ipv6.conf.all.disable_ipv6=1')

        self.start_agent()

        self.await_answer(guest, base.V4)
        self.await_answer(guest, base.V6)

    def test_record_that_the_agent_overwrites_is_repaired(self):
        guest = self.boot()
        address = self.stored(guest)
        self.store(guest, ip='240.0.9.9')

        self.neutron.update_port(guest.port, name='changed')

        process.wait_until(
            lambda: self.stored(guest) == address, 'the record is repaired', 60
        )

    def test_corrupt_or_duplicate_record_affects_its_own_port_only(self):
        owner, twin, corrupt = (self.boot(server) for server in range(3))
        self.host.kill(hosts.AGENT)
        self.store(twin, ip=self.stored(owner), mac=self.stored(owner, 'mac'))
        self.store(corrupt, ip='240.0.0.1')

        with self.undisturbed(owner), self.asking(twin, timeout=1) as answers:
            self.start_agent()

        self.assertLessEqual(set(answers), {None, 403, twin.port.device_id})
        for guest in (twin, corrupt):
            self.await_answer(guest)
            self.assertIn('ERROR', self.log_line(guest.port.id, 'is invalid'))

    def test_bad_configuration_ends_the_agent_and_names_the_cause(self):
        guest = self.boot()
        self.host.run(
            'ip', 'route', 'add', 'blackhole', '10.7.0.0/24', 'table', '77'
        )
        https = {'nova_metadata_protocol': 'https', 'auth_ca_cert': '/absent'}
        for cause, sections, by in (
            ('too small', {'METADATA': {'provider_cidr': '10.0.0.0/31'}}, ()),
            (
                "overlaps this host's route to 198.18.",
                {'METADATA': {'provider_cidr': '198.18.0.0/16'}},
                (),
            ),
            (
                "overlaps this host's route to 10.7.0.0/24",
                {'METADATA': {'provider_cidr': '10.7.0.0/16'}},
                (),
            ),
            ('auth_ca_cert (/absent)', {'METADATA': https}, ()),
            (
                'It needs HAProxy',
                {},
                ('unshare', '--mount', 'sh', '-c', HIDE_HAPROXY, 'sh'),
            ),
        ):
            with self.subTest(cause), self.undisturbed(guest):
                self.assert_refused(cause, self.settings(**sections), by)

    def test_status_shows_what_is_wrong_and_a_restart_repairs_it(self):
        first, second = self.boot(0), self.boot(1)
        self.assert_served(first, base.V6)
        self.host.kill(hosts.AGENT)
        for command, bridge, flow in (
            ('mod-flows', 'br-int', f'in_port={first.name},tcp,actions=drop'),
            ('add-flow', 'br-meta', 'table=80,udp,actions=drop'),
        ):
            self.host.run('ovs-ofctl', '-OOpenFlow13', command, bridge, flow)
        self.tell_proxy(f'set map guests.map {self.stored(second)} a/b/c/d')

        status, table = self.command('status')

        self.assertEqual(1, status)
        self.assertRegex(table, rf'{first.port.id}.*WRONG +\| ok')
        self.assertRegex(table, rf'{second.port.id}.*ok +\| WRONG')
        self.assertIn('stray flow on br-meta: table=80,udp', table)
        self.start_agent()
        status, table = self.command('status')
        self.assertEqual(0, status, table)

    def test_status_shows_what_is_missing_and_cleanup_removes_the_rest(self):
        guest = self.boot()
        status, listing = self.command('status', '--json')
        (port,) = json.loads(listing)
        self.assertEqual(
            (0, guest.port.id, guest.port.device_id, self.stored(guest)),
            (status, port['port'], port['instance'], port['meta_ipv4']),
        )
        status, refusal = self.command('cleanup')
        self.assertEqual(2, status)
        self.assertIn('An agent on this host is running', refusal)

        self.host.kill(hosts.AGENT)
        self.host.run(
            'ovs-ofctl', '-OOpenFlow13', 'del-flows', 'br-meta', 'tcp6'
        )
        self.host.run('kill', '-KILL', self.proxy_pid())
        status, table = self.command('status')
        self.assertEqual(1, status)
        self.assertRegex(table, rf'{guest.port.id}.*MISSING +\| MISSING')

        self.start_agent()
        self.host.kill(hosts.AGENT)
        for _ in range(2):
            self.assertEqual(0, self.command('cleanup')[0])
        left = self.host.run(
            'sh',
            '-c',
            'ovs-vsctl show; ovs-vsctl list Port; ip link; ss -ltnp; ls $0; '
            'ovs-ofctl -OOpenFlow13 dump-flows br-int',
            self.host.state,
        )
        self.assertNotRegex(
            left, '-meta|outfitter|haproxy|fa:16:ee|priority=2(09|1[01])'
        )
