"""What an operator is told of bad settings, and by the status command."""

import json

from cloud_sandbox.lab import hosts
from tests.system.neutron_ovs_ext import base

HIDE_HAPROXY = 'mount --bind /dev/null "$(command -v haproxy)"; exec "$@"'
REPLACE_HAPROXY = 'mount --bind "$0" "$(command -v haproxy)"; exec "$@"'
OLD_HAPROXY = '#!/bin/sh\necho HAProxy version 2.4.22-f8e3218 2023/02/14\n'


class DiagnosisTest(base.HostTestCase):
    def test_bad_configuration_ends_the_agent_and_names_the_cause(self):
        guest = self.boot()
        self.host.run(
            'ip', 'route', 'add', 'blackhole', '10.7.0.0/24', 'table', '77'
        )
        https = {'nova_metadata_protocol': 'https', 'auth_ca_cert': '/absent'}
        old = self.host.folder / 'old-haproxy'
        old.write_text(OLD_HAPROXY)
        old.chmod(0o755)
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
            (
                'HAProxy 2.6 or later, but this is 2.4.22',
                {},
                ('unshare', '--mount', 'sh', '-c', REPLACE_HAPROXY, old),
            ),
            (
                "HAProxy does not accept the agent's settings",
                {'metadata_haproxy': {'timeout_server': 10**9}},
                (),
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
