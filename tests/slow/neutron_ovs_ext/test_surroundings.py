"""What else is on a real host, and what fails there, stops no agent."""

import pathlib
import select
import shutil

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from tests.system.neutron_ovs_ext import base

NAME = 'nova.lab.test'


class SurroundingsTest(base.HostTestCase):
    def web_server(self, port):
        return self.enterContext(base.web_server(self.host, port))

    def test_name_that_appears_moves_and_vanishes_is_followed(self):
        hosts_file = pathlib.Path('/etc/hosts')
        self.addCleanup(hosts_file.write_text, text := hosts_file.read_text())
        by_name = {'nova_metadata_host': NAME}
        guest = self.boot()

        self.start_agent(METADATA=by_name)
        self.await_log('ERROR', f"'{NAME}' cannot be resolved")
        self.assertEqual(503, base.told(guest))
        self.await_active(self.plug(self.new_port(1)).port)
        # The sandbox has no /dev/log.
        self.await_log('WARNING', 'HAProxy: ', ' 503 ')

        hosts_file.write_text(f'{text}{self.host.peer} {NAME}\n')
        self.await_answer(guest)

        elsewhere = self.enterContext(hosts.Host(base.cloud())).peer
        self.host.run('ip', 'route', 'add', elsewhere, 'via', self.host.peer)
        moved = self.enterContext(
            base.relay.Relay(elsewhere, port=self.relay.server_port)
        )
        with self.undisturbed(guest):
            hosts_file.write_text(f'{text}{elsewhere} {NAME}\n')
            process.wait_until(lambda: moved.requests, 'it is followed', 90)
            hosts_file.write_text(text)
            self.start_agent(METADATA=by_name)
            self.await_log(f'Its last addresses are used: {elsewhere}')

    def test_program_that_has_the_proxys_port_gets_no_guests_request(self):
        guest = self.boot()
        self.host.kill(hosts.AGENT)
        self.host.run('kill', '-KILL', self.proxy_pid())
        process.wait_until(
            lambda: 'haproxy' not in self.host.run('ss', '-ltnp'), 'it is gone'
        )
        other = self.web_server(base.PROXY_PORT)

        self.start_agent()

        self.await_log('ERROR', f'Its port is taken by *:{base.PROXY_PORT}')
        late = self.plug(self.new_port(1))
        self.await_active(late.port)
        self.assert_silent(guest, base.V4)
        self.assert_silent(guest, base.V6)
        self.assertEqual([], select.select([other], [], [], 0)[0])
        other.close()
        self.await_answer(guest)
        self.await_answer(late)

    def test_taken_port_for_metrics_leaves_the_guests_served(self):
        guest = self.boot()
        self.web_server(9101)

        self.start_agent(outfitter={'metadata_prometheus_port': 9101})

        self.await_log('ERROR', 'runs without its metrics')
        self.assert_served(guest)

    def test_metrics_at_any_address_leave_a_reload_without_a_gap(self):
        guest = self.boot()

        with self.undisturbed(guest):
            for address in ('::1', '::1', '::'):
                self.start_agent(
                    outfitter={
                        'metadata_prometheus_address': address,
                        'metadata_prometheus_port': 9101,
                    }
                )
                self.assertIn(':9101 ', self.host.run('ss', '-ltn'))

    def test_change_of_the_proxys_port_drops_no_request(self):
        guest = self.boot()

        with self.undisturbed(guest):
            self.start_agent(METADATA={'host_proxy_listen_port': 80})
            self.assertIn('%tap-meta:80 ', self.host.run('ss', '-ltn'))
            self.start_agent()

        self.web_server(80)

    def test_proxy_whose_files_are_lost_is_replaced_and_not_joined(self):
        guest = self.boot()
        self.host.kill(hosts.AGENT)
        shutil.rmtree(self.proxy_folder)

        self.start_agent()

        self.await_answer(guest)
        listening = self.host.run('ss', '-Hltnp', 'src', base.META_GATEWAY)
        (listener,) = listening.splitlines()
        self.assertIn(f'pid={self.proxy_pid()},', listener)
