"""The proxy's service as it is switched on and off, fails and is stopped."""

import signal

import psutil

from cloud_sandbox import errors
from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import machines
from tests.system.neutron_ovs_ext import base
from tests.system.neutron_ovs_ext import test_service

SERVICE = test_service.SERVICE


class ServiceLifeTest(test_service.ServiceTestCase):
    def haproxy(self):
        """Return the service's HAProxy, once the former ones have exited."""

        def only_one():
            container = psutil.Process(int(self.host.pids[SERVICE]))
            children = container.children()[0].children()
            return len(children) == 1 and children[0]

        return process.wait_until(only_one, 'there is one HAProxy', 60)

    def test_switching_to_the_agent_and_back_drops_no_request(self):
        self.start_service()
        guest = self.boot()

        with self.undisturbed(guest):
            self.host.start_agent(self.settings())
            self.assertIn('HAProxy has been stopped', self.host.log(SERVICE))
            own = psutil.Process(self.proxy_pid())
            self.host.start_agent(
                self.settings(outfitter={'metadata_proxy_service': True})
            )

        self.assertFalse(own.is_running())
        self.assertTrue(self.haproxy().is_running())

    def test_ports_that_change_while_it_is_down_are_right_when_it_is_back(
        self,
    ):
        self.start_service()
        self.start_agent(METADATA={'provider_cidr': '100.100.0.0/30'})
        first = self.boot(0)
        self.kill_service()
        machines.unplug([first])
        second = self.plug(self.new_port(1))
        self.await_log('Serving metadata', second.port.id)
        self.host.kill(hosts.AGENT)

        with self.asking(second, timeout=1) as answers:
            self.start_service()
            self.await_answer(second)

        self.assertLessEqual(set(answers), {None, second.port.device_id})

    def test_it_restarts_haproxy_runs_alone_and_ends_on_sigterm(self):
        self.start_service()
        guest = self.boot()
        self.host.kill(hosts.AGENT)
        self.haproxy().kill()
        self.await_answer(guest)
        self.assertIn('HAProxy exited with status -9', self.host.log(SERVICE))

        with self.assertRaisesRegex(errors.SandboxError, f'Another {SERVICE}'):
            self.host.run(SERVICE, f'--state_path={self.host.state}')
        self.assert_served(guest)

        self.assertEqual(0, self.command('cleanup')[0])
        self.start_agent()
        self.await_answer(guest, base.V6)

        self.haproxy().parent().send_signal(signal.SIGTERM)
        process.wait_until(
            lambda: not self.host.is_running(SERVICE), 'it has ended', 30
        )
        self.assertRegex(self.host.log(SERVICE), 'INFO Stopped\n$')
