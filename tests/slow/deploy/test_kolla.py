"""The recipe for Kolla, with each release of Kolla and Kolla-Ansible."""

import re
import unittest

from tests.slow.deploy import kolla
from tests.slow.deploy import throwaway
from tests.slow.deploy import tools

UPGRADE = 'KOLLA_UPGRADE='
NOVA_COMMANDS = ('nova-compute', 'nova-scheduler')


class ImagesTest(unittest.TestCase):
    def test_each_release_renders_the_images_for_each_distribution(self):
        for release, (package, *_) in tools.KOLLA.items():
            environment = tools.install(self, [package, 'docker'])
            with throwaway.Host(environment) as host:
                for distribution in ('debian', 'rocky', 'ubuntu'):
                    with self.subTest(f'{release} {distribution}'):
                        self.check(host, environment, distribution)

    def check(self, host, environment, distribution):
        host.run(
            f'cd {kolla.RECIPE} && {environment}/bin/kolla-build '
            f'--config-file kolla-build.conf --base {distribution} --tag t '
            f'--template-override template-overrides.j2 --docker-dir docker '
            f'--template-only --work-dir /opt/{distribution}'
        )
        images = f'/opt/{distribution}/docker'
        for project in ('ironic', 'neutron', 'nova'):
            self.assertRegex(
                host.read(f'{images}/{project}/{project}-base/Dockerfile'),
                rf'(?s)kolla_extend_start.*\nADD additions-archive /\n'
                rf'RUN [^\n]* pip [^\n]* -c \S+/upper-constraints.txt '
                rf'/additions/\*outfitter\* \\\n'
                rf' +&& bash \S+/install.sh {project}\n',
            )
        for name, parent in (
            ('device-cleaner', 'nova-compute'),
            ('metadata-proxy', 'neutron-openvswitch-agent'),
        ):
            self.assertRegex(
                host.read(f'{images}/outfitter/outfitter-{name}/Dockerfile'),
                rf'(?s)^FROM kolla/{parent}:t\n.*\nUSER root$',
            )


class ConfigurationMixin:
    """Kolla-Ansible writes the files, and Kolla's script starts on them."""

    def setUp(self):
        environment = tools.install(self, tools.KOLLA[self.RELEASE])
        self.kolla = self.enterContext(kolla.Kolla(environment))

    def commands(self):
        return [self.kolla.start(name)[-1] for name in NOVA_COMMANDS]

    def ironic_has_our_application(self):
        program, argument = self.kolla.start('ironic-api')[-1].split()
        script = '/var/lib/kolla/venv/bin/ironic-api-wsgi'
        # Kolla-Ansible restarts a container whose files have changed.
        self.kolla.host.run('kolla_set_configs --check')
        return 'ironic_plugin.wsgi' in self.kolla.host.read(
            argument if program == 'uwsgi' else script
        )

    def novas_applications(self):
        self.kolla.start('nova-metadata', 'nova-api')
        paste = self.kolla.host.read('/etc/nova/api-paste.ini')
        return re.findall('egg:outfitter#(.*)', paste)

    def test_features_are_turned_on_and_off_again(self):
        self.kolla.set_features(tools.FEATURES)
        self.kolla.generate()
        self.assertEqual(
            [f'outfitter-{name}' for name in NOVA_COMMANDS], self.commands()
        )
        self.assertTrue(self.ironic_has_our_application())
        self.assertEqual(['metadata', 'compute'], self.novas_applications())
        self.assertEqual(
            ['ironic-dbsync upgrade', 'outfitter-ironic-dbsync upgrade'],
            self.kolla.start('ironic-api', variables=UPGRADE),
        )
        self.assertEqual(
            [
                'nova-manage db sync --local_cell',
                'outfitter-nova-dbsync upgrade',
            ],
            self.kolla.start('nova-api', variables=UPGRADE)[-2:],
        )
        agent = self.kolla.file_of(
            'neutron-openvswitch-agent', 'openvswitch_agent.ini'
        )
        self.assertIn('extensions = qos,distributed_metadata\n', agent)
        self.check_own_containers()

        self.kolla.set_features([])
        self.kolla.generate()
        self.assertEqual(list(NOVA_COMMANDS), self.commands())
        self.assertFalse(self.ironic_has_our_application())
        self.assertEqual([], self.novas_applications())
        requests, executed = self.kolla.play('outfitter-finish.yml')
        self.assertEqual(
            ['stop_and_remove_container'] * 2 + ['remove_volume'],
            [request['action'] for request in requests],
        )
        self.assertEqual(
            ['cleanup', 'check'], [line.split()[-1] for line in executed]
        )
        self.assertEqual(
            '',
            self.kolla.host.run(
                f'rm -r {kolla.OUTPUT}/outfitter-device-cleaner; '
                f'cd {kolla.OUTPUT}; '
                f'grep -rlE "outfitter|distributed_metadata" || :'
            ),
        )

    def test_operators_own_volumes_are_not_hidden_silently(self):
        self.kolla.set_features([])
        self.kolla.host.run(
            'sed -i "1s/{/{neutron_openvswitch_agent_extra_volumes: [own], /" '
            '/etc/kolla/globals.yml'
        )
        with self.assertRaisesRegex(AssertionError, 'Move the value of'):
            self.kolla.play('outfitter-prepare.yml')

    def check_own_containers(self):
        (_, _, proxy), _ = self.kolla.play('outfitter-prepare.yml')
        (_, _, cleaner), checks = self.kolla.play('outfitter-finish.yml')
        self.assertRegex(proxy['image'], '/outfitter-metadata-proxy:.*debian')
        self.assertIn(
            'outfitter_metadata:/var/lib/neutron/kolla', proxy['volumes']
        )
        self.assertIn('nova_compute:/var/lib/nova/', cleaner['volumes'])
        self.assertEqual(
            (False, True), (proxy['privileged'], cleaner['privileged'])
        )
        self.assertEqual(5, len(checks))
        self.assertEqual(
            ['outfitter-device-cleaner --config-file /etc/nova/nova.conf'],
            self.kolla.start(
                'outfitter-device-cleaner', 'nova-compute', 'nova-compute'
            ),
        )
        self.assertIn(
            'outfitter.Libvirt', self.kolla.host.read('/etc/nova/nova.conf')
        )


class Release20251Test(ConfigurationMixin, unittest.TestCase):
    RELEASE = '2025.1'


class Release20252Test(ConfigurationMixin, unittest.TestCase):
    RELEASE = '2025.2'


class Release20261Test(ConfigurationMixin, unittest.TestCase):
    RELEASE = '2026.1'
