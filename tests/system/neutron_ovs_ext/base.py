"""A real agent, switch and proxy on a host of their own, with real Nova.

Only the guests are simulated: each is a network namespace on a Neutron port
that belongs to one of Nova's servers.
"""

import contextlib
import functools
import json
import re
import socket
import threading
import unittest
import uuid

import openstack

from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import machines
from cloud_sandbox.lab import netns
from tests.system.neutron_ovs_ext import relay

V4, V6 = machines.METADATA[4], machines.METADATA[6]
GATEWAY = '10.1.0.1'
META_GATEWAY, PROXY_PORT = '240.0.0.1', 16925
# The seconds after which a request counts as unanswered.
SILENCE_TIMEOUT = 2


@functools.cache
def cloud():
    return openstack.connect(cloud='admin')


@contextlib.contextmanager
def servers():
    """Yield the ids of servers that Nova knows. No host has room for them."""
    nova, name = cloud().compute, str(uuid.uuid4())
    nova.update_quota_set(cloud().current_project_id, instances=-1, cores=-1)
    with contextlib.ExitStack() as stack:
        flavor = nova.create_flavor(name=name, ram=1, vcpus=1, disk=10**6)
        stack.callback(nova.delete_flavor, flavor)
        nova.create_server(
            name=name,
            flavor_id=flavor.id,
            image_id=cloud().image.find_image('tiny').id,
            networks='none',
            min_count=4,
        )
        made = list(nova.servers(name=name))
        for server in made:
            stack.callback(nova.delete_server, server)
            nova.wait_for_server(server, 'ERROR', ['ACTIVE'], interval=0.5)
        yield [server.id for server in made]


def told(guest, address=V4, **options):
    """Return the instance id that a guest is told, or the status, or None."""
    response = guest.get(address=address, **options)
    if response and response.status == 200:
        return json.loads(response.body)['uuid']
    return response and response.status


def web_server(host, port):
    """Listen on a port of every address of a host, as Apache does."""
    with netns.entered(host.name):
        return socket.create_server(
            ('::', port), family=socket.AF_INET6, dualstack_ipv6=True
        )


class HostTestCase(unittest.TestCase):
    HOST = hosts.Host
    GUEST = machines.Guest

    @classmethod
    def setUpClass(cls):
        cls.neutron = cloud().network
        cls.host = cls.enterClassContext(cls.HOST(cloud()))
        cls.relay = cls.enterClassContext(relay.Relay(cls.host.peer))
        cls.start_agent()
        cls.servers = cls.enterClassContext(servers())

    @classmethod
    def settings(cls, **sections):
        sections['METADATA'] = {
            'nova_metadata_port': cls.relay.server_port,
            **sections.get('METADATA', {}),
        }
        return sections

    @classmethod
    def start_agent(cls, **sections):
        cls.host.start_agent(cls.settings(**sections))
        cls.has_default_settings = not sections

    def setUp(self):
        agent = hosts.AGENT
        if not (
            self.has_default_settings
            and agent in self.host.pids
            and self.host.is_running(agent)
        ):
            self.start_agent()
        self.network = self.new_network()

    def new_network(self, cidrs=('10.1.0.0/16', 'fd00:1::/64')):
        network = self.neutron.create_network(name='lab')
        self.addCleanup(self.neutron.delete_network, network)
        for cidr in cidrs:
            self.neutron.create_subnet(
                network_id=network.id,
                cidr=cidr,
                ip_version=6 if ':' in cidr else 4,
            )
        return network

    def new_port(self, server=0, ips=(), **attributes):
        if ips:
            attributes['fixed_ips'] = [{'ip_address': ip} for ip in ips]
        port = self.neutron.create_port(
            **{
                'network_id': self.network.id,
                'binding_host_id': self.host.name,
                'device_id': self.servers[server],
                'device_owner': 'compute:lab',
                **attributes,
            }
        )
        self.addCleanup(self.neutron.delete_port, port)
        return port

    def plug(self, port, *settings, host=None):
        guest = self.GUEST(host or self.host, port)
        self.addCleanup(guest.close)
        machines.plug([guest], *settings)
        return guest

    def boot(self, *args, **attributes):
        """Return a new guest, once it is served."""
        guest = self.plug(self.new_port(*args, **attributes))
        self.await_answer(guest, V6 if ':' in guest.addresses[0] else V4)
        self.await_record(guest)
        return guest

    def await_record(self, guest):
        process.wait_until(lambda: self.stored(guest), 'its record is saved')

    def await_active(self, port):
        self.neutron.wait_for_status(
            port, 'ACTIVE', interval=0.3, wait=60 * self.host.slowness
        )

    def await_answer(self, guest, address=V4, server=None, **options):
        process.wait_until(
            lambda: (
                told(guest, address, timeout=self.host.slowness, **options)
                == (server or guest.port.device_id)
            ),
            f'{guest.name} is served',
            60 * self.host.slowness,
        )

    def await_silence(self, guest, address=V4, **options):
        process.wait_until(
            lambda: (
                told(guest, address, timeout=SILENCE_TIMEOUT, **options)
                is None
            ),
            f'{guest.name} is no longer served',
            60 * self.host.slowness,
        )

    def assert_served(self, guest, address=V4, **options):
        self.assertEqual(guest.port.device_id, told(guest, address, **options))

    def assert_silent(self, guest, address=V4, **options):
        self.assertIsNone(
            told(guest, address, timeout=SILENCE_TIMEOUT, **options)
        )

    def assert_refused(self, cause, settings, by=()):
        """Assert that the agent ends by itself, and says why."""
        self.host.launch_agent(settings, by)
        process.wait_until(
            lambda: not self.host.is_running(hosts.AGENT),
            'the agent has exited',
            90,
        )
        self.assertIn('CRITICAL', self.log_line('cannot start', cause))

    @contextlib.contextmanager
    def asking(self, guest, addresses=(V4, V6), **options):
        """Yield a list that fills with what a guest is told meanwhile."""
        answers, done = [], threading.Event()

        def ask():
            while not done.wait(0.05):
                answers.extend(
                    told(guest, address, **options) for address in addresses
                )

        thread = threading.Thread(target=ask)
        thread.start()
        try:
            yield answers
        finally:
            done.set()
            thread.join()

    @contextlib.contextmanager
    def undisturbed(self, guest):
        """Assert that every request of a guest is answered meanwhile."""
        with self.asking(guest) as answers:
            yield
        self.assertEqual({guest.port.device_id}, set(answers))

    def log_line(self, *parts):
        """Return the agent's first line with all of these, if it has one."""
        lines = self.host.log().splitlines()
        return next(
            (line for line in lines if all(part in line for part in parts)), ''
        )

    def await_log(self, *parts):
        return process.wait_until(
            lambda: self.log_line(*parts), f'{parts} is logged', 60
        )

    def command(self, *words):
        """Return the exit status and output of ``outfitter-metadata``."""
        output = self.host.run(
            *('sh', '-c', '"$@" 2>&1; printf %s $?', 'sh'),
            *('outfitter-metadata', *self.host.config_options, *words),
        )
        return int(output[-1]), output[:-1]

    def stored(self, guest, key='ip'):
        return self.host.run(
            *('ovs-vsctl', '--if-exists', 'get', 'Port', guest.plug),
            f'other_config:outfitter_metadata_{key}',
        ).strip('"\n')

    @property
    def proxy_folder(self):
        return self.host.state / 'distributed-metadata'

    def proxy_pid(self):
        return int((self.proxy_folder / 'haproxy.pid').read_text())

    def tell_proxy(self, command):
        return self.host.run(
            *('sh', '-c', 'echo "$1" | socat - "$0"'),
            *(self.proxy_folder / 'haproxy.sock', command),
        )

    def flows_and_entries(self):
        """Return the ports' flows, and the keys of the proxy's map."""
        flows = {
            re.sub(r'cookie=\w+', '', line)
            for bridge in ('br-int', 'br-meta')
            for line in self.host.run(
                'ovs-ofctl', '-OOpenFlow13', '--no-stats', 'dump-flows', bridge
            ).splitlines()
            if re.search('priority=21[01],.*fa:?16', line)
        }
        entries = self.tell_proxy('show map guests.map')
        return flows | set(entries.split()[1::3])
