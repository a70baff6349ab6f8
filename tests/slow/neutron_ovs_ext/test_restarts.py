"""Restarts of the agent with damaged records, or with new settings."""

import json
import os
import stat

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from tests.system.neutron_ovs_ext import base
from tests.system.neutron_ovs_ext import test_forwarding


class RecordsTest(base.HostTestCase):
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


class SettingsTest(base.HostTestCase):
    def test_signatures_are_in_files_that_only_the_agent_can_read(self):
        self.boot()
        self.start_agent()
        signature = self.relay.requests[-1].headers['X-Instance-ID-Signature']

        holders = self.host.run(
            'grep', '-rlF', signature, self.host.state, self.host.folder
        ).split()

        self.assertEqual([str(self.proxy_folder / 'guests.map')], holders)
        for path in (*holders, self.proxy_folder / 'haproxy.sock'):
            self.assertEqual(0o600, stat.S_IMODE(os.stat(path).st_mode))

    def test_changed_secret_and_nova_address_drop_no_request(self):
        guest = self.boot()
        self.start_agent(METADATA={'metadata_proxy_shared_secret': 'stale'})
        self.assertEqual(403, base.told(guest))
        other = self.enterContext(base.relay.Relay(self.host.peer))

        with self.asking(guest) as answers:
            self.start_agent(
                METADATA={'nova_metadata_port': other.server_port}
            )

        self.assertEqual({403, guest.port.device_id}, set(answers))
        self.assertEqual(guest.port.device_id, answers[-1])
        self.assertTrue(other.requests)
