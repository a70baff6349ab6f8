"""Starting, failing to start and starting again."""

import json

from cloud_sandbox import process
from cloud_sandbox.lab import guest as lab_guest
from cloud_sandbox.lab import host as lab_host
from tests.system.neutron_ovs_ext import base

HIDE_HAPROXY = 'mount --bind /dev/null "$(command -v haproxy)"; exec "$@"'


class RestartTest(base.HostTestCase):
    def store(self, guest, **values):
        self.host.run(
            *('ovs-vsctl', 'set', 'Port', guest.name),
            *(
                f'other_config:outfitter_metadata_{key}="{value}"'
                for key, value in values.items()
            ),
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
                lambda: self.log_line('cleanup stale flows'), 'it has', 60
            )
            self.assert_served(guest)

        self.assertEqual(address, self.stored(guest))

    def test_what_went_while_the_agent_was_stopped_is_removed(self):
        before = self.traces()
        unplugged, deleted, down = (self.boot(x) for x in range(3))
        self.host.kill(lab_host.AGENT)
        lab_guest.unplug([unplugged])
        self.neutron.delete_port(deleted.port)
        self.neutron.update_port(down.port, is_admin_state_up=False)

        self.start_agent()

        process.wait_until(lambda: self.traces() == before, 'all is gone', 60)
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
        self.host.kill(lab_host.AGENT)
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

        process.wait_until(lambda: self.stored(guest) == address, 'it is', 60)

    def test_corrupt_or_duplicate_record_affects_its_own_port_only(self):
        owner, twin, corrupt = (self.boot(x) for x in range(3))
        self.host.kill(lab_host.AGENT)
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
        https = {'nova_metadata_protocol': 'https', 'auth_ca_cert': '/absent'}
        for cause, sections, by in (
            ('too small', {'METADATA': {'provider_cidr': '10.0.0.0/31'}}, ()),
            (
                "overlaps this host's route to 198.18.",
                {'METADATA': {'provider_cidr': '198.18.0.0/16'}},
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

        self.host.kill(lab_host.AGENT)
        self.host.run(
            'ovs-ofctl', '-OOpenFlow13', 'del-flows', 'br-meta', 'tcp6'
        )
        self.host.run('kill', '-KILL', self.proxy_pid())
        status, table = self.command('status')
        self.assertEqual(1, status)
        self.assertRegex(table, rf'{guest.port.id}.*MISSING +\| MISSING')

        self.start_agent()
        self.host.kill(lab_host.AGENT)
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
            left, '-meta|outfitter|haproxy|fa:16:ee|priority=2(09|10)'
        )
