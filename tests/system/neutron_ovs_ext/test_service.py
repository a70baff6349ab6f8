"""The proxy as a service, in a container apart from the agent's.

Each of the two has a PID namespace of its own, as in a container.
"""

import json

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import machines
from tests.system.neutron_ovs_ext import base

SERVICE = 'outfitter-metadata-proxy'
CONTAINER = ('unshare', '--pid', '--mount-proc', '--kill-child')


class ServiceTestCase(base.HostTestCase):
    @classmethod
    def start_agent(cls, **sections):
        cls.host.start_agent(
            cls.settings(
                **{'outfitter': {'metadata_proxy_service': True}, **sections}
            ),
            by=CONTAINER,
        )
        cls.has_default_settings = not sections

    def start_service(self):
        self.host.spawn(SERVICE, *self.host.config_options, by=CONTAINER)
        self.addCleanup(self.host.kill, SERVICE)

    def kill_service(self):
        self.host.kill(SERVICE)
        process.wait_until(
            lambda: 'haproxy' not in self.host.run('ss', '-ltnp'),
            'HAProxy has ended with its container',
        )


class ServiceTest(ServiceTestCase):
    def test_either_container_is_replaced_without_the_other(self):
        self.await_log('ERROR', f'{SERVICE} is not running')
        self.start_service()
        guest, leaving = self.boot(0), self.boot(1)

        with self.undisturbed(guest):
            self.host.kill(hosts.AGENT)
            self.start_agent()
        gone = self.stored(leaving)
        machines.unplug([leaving])
        latest = self.boot(2)
        self.await_log('No longer serving', leaving.port.id)
        self.host.kill(hosts.AGENT)
        self.kill_service()
        self.start_service()

        self.await_answer(guest, base.V6)
        self.await_answer(latest)
        self.assertNotIn(f'{gone} ', self.tell_proxy('show map guests.map'))
        status, listing = self.command('status', '--json')
        self.assertEqual((0, 2), (status, len(json.loads(listing))))
        self.assertEqual(413, self.post_too_much(guest))
        process.wait_until(
            lambda: ' 413 ' in self.host.log(SERVICE), 'it is logged', 10
        )

    def post_too_much(self, guest):
        connection = guest.connect()
        self.addCleanup(connection.close)
        connection.request('POST', '/openstack/latest/password', 'x' * 5000)
        return connection.getresponse().status
