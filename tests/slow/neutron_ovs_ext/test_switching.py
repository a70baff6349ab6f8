"""The manual's steps to and from Neutron's own ways of serving metadata."""

from cloud_sandbox import catalog
from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from tests.system.neutron_ovs_ext import base

METADATA_AGENT = 'neutron-metadata-agent'
L3_AGENT = 'neutron-l3-agent'
# An L3 agent deletes every router namespace that it sees and does not own.
OWN_NAMESPACES = (
    *('unshare', '--mount', 'sh', '-c'),
    *('mount -t tmpfs none /run/netns && exec "$@"', 'sh'),
)


class SwitchingTest(base.HostTestCase):
    def use_metadata_path(self):
        self.host.kill(hosts.AGENT)
        self.assertEqual(0, self.command('cleanup')[0])
        self.host.run(
            *('ovs-vsctl', 'add-br', 'br-meta'),
            *('--', 'set', 'Bridge', 'br-meta', 'datapath_type=netdev'),
        )
        self.start_agent(agent={'extensions': 'dhcp,metadata_path'})

    def test_agent_with_both_extensions_refuses_to_start(self):
        both = {'extensions': 'metadata_path,distributed_metadata'}
        self.assert_refused('Remove one of the two', self.settings(agent=both))

    def test_to_metadata_path_and_back(self):
        guests = [self.boot(0), self.boot(1)]

        self.use_metadata_path()
        for guest in guests:
            self.await_answer(guest)
        self.assert_silent(guests[0], base.V6)

        with self.asking(guests[0], [base.V4], timeout=1) as answers:
            self.start_agent()
            for guest in guests:
                self.await_answer(guest, base.V4)
                self.await_answer(guest, base.V6)
        self.assertLessEqual(set(answers), {None, guests[0].port.device_id})
        self.assertNotIn('0.0.0.0:80', self.host.run('ss', '-ltn'))

    def start_classic_agents(self):
        self.host.configure(
            {
                'DEFAULT': {
                    'metadata_proxy_shared_secret': catalog.PASSWORD,
                    'nova_metadata_host': self.host.peer,
                    'nova_metadata_port': self.relay.server_port,
                    'metadata_workers': 0,
                },
                'agent': {'extensions': ''},
            }
        )
        for name in (METADATA_AGENT, L3_AGENT):
            self.host.spawn(name, *self.host.config_options, by=OWN_NAMESPACES)
            self.addCleanup(self.host.kill, name)
        return process.wait_until(
            lambda: next(
                self.neutron.agents(host=self.host.name, binary=L3_AGENT), None
            ),
            'the L3 agent has reported',
        )

    def add_router(self, agent):
        router = self.neutron.create_router(name='lab')
        self.addCleanup(self.neutron.delete_router, router)
        self.neutron.add_router_to_agent(agent, router)
        (subnet,) = self.neutron.subnets(
            network_id=self.network.id, ip_version=4
        )
        self.neutron.add_interface_to_router(router, subnet.id)
        self.addCleanup(
            self.neutron.remove_interface_from_router, router, subnet.id
        )

    def test_to_the_classic_agent_and_back(self):
        guest = self.boot()
        guest.run('ip', 'route', 'replace', base.V4, 'via', base.GATEWAY)

        self.add_router(self.start_classic_agents())
        self.start_agent(agent={'extensions': 'dhcp'})
        self.assertEqual(0, self.command('cleanup')[0])
        self.await_answer(guest)
        self.assertIn('python-requests', str(self.relay.requests[-1].headers))

        self.start_agent()
        process.wait_until(lambda: self.stored(guest), 'the port is served')
        self.host.kill(METADATA_AGENT)
        self.await_answer(guest)
        router = self.neutron.find_router('router')
        self.assertIn(router.id, process.run('ip', 'netns', 'list'))
