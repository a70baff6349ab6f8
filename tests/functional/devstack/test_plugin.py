"""The plugin's phases, run against stand-ins for devstack."""

import configparser
import os
import pathlib
import re
import tempfile
import unittest

import yaml

from cloud_sandbox import config
import tests
from tests import helpers

NOVA = 'n-api,n-api-meta,n-cpu'
ALL = f'{NOVA},q-svc,q-agt,q-meta,ir-api,ir-cond,tempest'
DEVICES = {'OUTFITTER_NVME_DEVICES': '1b36:0010'}
STACK = [
    f'stack {phase}'
    for phase in (
        'pre-install',
        'install',
        'post-config',
        'extra',
        'test-config',
    )
]
# With -eu, a function or a variable that has no stand-in ends the run.
RUN = """
source "$CHECKOUT/tests/functional/devstack/stand-ins.sh"
source "$CHECKOUT/devstack/settings"
for phase; do source "$CHECKOUT/devstack/plugin.sh" $phase; done
echo "$TEMPEST_PLUGINS"
"""
INITIAL_FILES = {
    'ironic/ironic.conf': '[DEFAULT]\nenabled_vendor_interfaces = no-vendor\n',
    'neutron/plugins/ml2/ml2_conf.ini': '',
    'nova/api-paste.ini': config.Renderer(stock=True).nova_paste(),
    'nova/nova.conf': '[filter_scheduler]\nenabled_filters = ComputeFilter\n',
    'nova/nova_cell1.conf': '',
    'tempest/tempest.conf': '',
}
RECORDER = '#!/bin/sh\necho "${0##*/} $*" >>"$ROOT/calls"\n'


def options(*texts):
    ini = configparser.RawConfigParser(
        delimiters='=', default_section='none', strict=False
    )
    for text in texts:
        ini.read_string(text)
    return {
        (section, name): value
        for section in ini.sections()
        for name, value in ini.items(section)
    }


class PluginTestCase(unittest.TestCase):
    def setUp(self):
        self.root = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        programs = (
            'bin/openstack',
            'bin/outfitter-ironic-dbsync',
            'bin/outfitter-metadata',
            'bin/outfitter-nova-dbsync',
        )
        for name, text in (
            INITIAL_FILES | dict.fromkeys(programs, RECORDER)
        ).items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)

    def attempt(self, services, phases=STACK, **settings):
        return helpers.attempt(
            *('bash', '-euc', RUN, 'stack.sh', *phases),
            env={
                'PATH': f'{self.root}/bin:{os.environ["PATH"]}',
                'CHECKOUT': tests.ROOT,
                'ROOT': self.root,
                'ENABLED_SERVICES': services,
                **settings,
            },
        )

    def stack(self, *args, **settings):
        result = self.attempt(*args, **settings)
        self.assertEqual((0, ''), (result.returncode, result.stderr))
        return result.stdout

    def changes(self, folder):
        """Return the options that the plugin has set in a service's files."""
        found = {}
        for path in (self.root / folder).rglob('*.*'):
            before = options(
                INITIAL_FILES.get(str(path.relative_to(self.root)), '')
            )
            found.update(options(path.read_text()).items() - before.items())
        return found

    def calls(self):
        text = (self.root / 'calls').read_text()
        return text.replace(f'{self.root}/', '').splitlines()


class PhasesTest(PluginTestCase):
    def features(self):
        return {
            name
            for section, name in self.changes('tempest')
            if section == 'outfitter_feature_enabled'
        }

    def test_everything_is_installed_enabled_and_started_in_order(self):
        plugins = self.stack(ALL, TEMPEST_PLUGINS='other', **DEVICES)

        self.assertEqual(f'other {tests.ROOT}\n', plugins)
        self.assertEqual(6, len(self.features()))
        self.assertEqual(
            [
                f'setup_develop {tests.ROOT}',
                'install_package nvme-cli',
                'async_wait configure_neutron_nova',
                'outfitter-nova-dbsync --config-file nova/nova.conf upgrade',
                'outfitter-ironic-dbsync --config-file ironic/ironic.conf '
                'upgrade',
                'restart_service devstack@ir-cond',
                'restart_service devstack@ir-api',
                'openstack --os-cloud devstack-admin baremetal driver '
                'property list redfish',
                'run_process outfitter-cleaner bin/outfitter-device-cleaner '
                '--config-file nova/nova-cpu.conf  root',
            ],
            self.calls(),
        )
        (unit,) = self.root.glob('systemd/devstack@n-cpu.service.d/*.conf')
        self.assertRegex(
            unit.read_text(), 'ExecStart=\nExecStart=.*/outfitter-nova-compute'
        )

        self.stack(ALL, ['unstack', 'clean'], **DEVICES)

        self.assertFalse(unit.exists())
        self.assertRegex(self.calls()[-1], '^outfitter-metadata .* cleanup$')

    def test_firewall_lets_guests_reach_the_proxy_until_unstack(self):
        def rules():
            present = set()
            for line in (self.root / 'firewall').read_text().splitlines():
                program, action, rule = line.split(' ', 2)
                change = present.add if action == '-I' else present.discard
                change(f'{program} {rule}')
            return present

        self.stack(ALL)
        proxy = 'INPUT -i tap-meta -p tcp --dport 16925 -j ACCEPT'
        self.assertEqual(
            {
                f'iptables {proxy}',
                f'ip6tables {proxy}',
                'ip6tables INPUT -i tap-meta -p ipv6-icmp -j ACCEPT',
            },
            rules(),
        )
        self.stack(ALL, ['unstack'])
        self.assertEqual(set(), rules())

    def test_scheduler_is_replaced_until_the_cloud_is_unstacked(self):
        self.stack(f'{NOVA},n-sch', Q_AGENT='ovn')
        (unit,) = self.root.glob('systemd/devstack@n-sch.service.d/*.conf')
        self.assertIn('/outfitter-nova-scheduler --config', unit.read_text())
        self.stack(f'{NOVA},n-sch', ['unstack'], Q_AGENT='ovn')
        self.assertFalse(unit.exists())

    def test_status_check_finds_each_feature_on(self):
        self.stack(ALL, **DEVICES)
        details = {
            name: found
            for path in (
                'ironic/ironic.conf',
                'neutron/plugins/ml2/ml2_conf.ini',
                'nova/nova.conf',
            )
            for name, (_, found) in helpers.status(
                f'--config-file={self.root / path}'
            ).items()
            if not found.startswith('Off')
        }
        # Without root, the set-up does not install HAProxy.
        details.pop('Distributed metadata')
        self.assertEqual(['On.'] * 4, list(details.values()))

    def test_nova_with_ovn_gets_only_its_own_features(self):
        plugins = self.stack(f'{NOVA},q-svc,tempest', Q_AGENT='ovn')

        self.assertEqual(f'{tests.ROOT}\n', plugins)
        self.assertEqual(
            {'device_tags', 'extra_spec_validation', 'flavor_explanation'},
            self.features(),
        )
        self.assertEqual({}, self.changes('neutron') | self.changes('ironic'))
        self.assertNotIn(('pci', 'device_spec'), self.changes('nova'))

    def test_ironic_alone_is_enabled_once_and_keeps_its_interfaces(self):
        self.stack('ir-api,ir-cond,tempest', [*STACK, 'stack extra'])

        self.assertEqual({'deploy_templates'}, self.features())
        self.assertEqual(
            ['no-vendor,outfitter', 'outfitter'],
            sorted(self.changes('ironic').values()),
        )
        self.assertEqual({}, self.changes('nova'))

    def test_another_virt_driver_keeps_its_driver_and_its_command(self):
        self.stack(ALL, VIRT_DRIVER='ironic')
        self.assertNotIn(('DEFAULT', 'compute_driver'), self.changes('nova'))
        self.assertEqual([], list(self.root.glob('systemd/*')))

    def test_what_cannot_work_is_refused_before_anything_is_installed(self):
        for services, settings, expected in (
            (ALL, {'DEVSTACK_PLUGINS': ',outfitter,ironic'}, 'after'),
            (ALL, {'DEVSTACK_PLUGINS': ',outfitter,x,neutron'}, 'after'),
            (f'{ALL},q-metadata-path', {}, 'replaces the metadata-path'),
            (ALL, {'OUTFITTER_NVME_DEVICES': '1b36'}, 'takes two ids'),
        ):
            result = self.attempt(services, **settings)
            self.assertEqual(1, result.returncode)
            self.assertIn(expected, result.stderr)
        self.assertFalse((self.root / 'calls').exists())

    def test_sample_and_jobs_turn_on_the_same_network_services(self):
        sample = (tests.ROOT / 'devstack/local.conf.sample').read_text()
        job = yaml.safe_load((tests.ROOT / '.zuul.yaml').read_text())[0]['job']
        (enabled,) = re.findall('^enable_service (.*)', sample, re.MULTILINE)
        self.assertEqual(
            set(enabled.split()),
            {
                name
                for name, on in job['vars']['devstack_services'].items()
                if on
            },
        )
        for setting in job['vars']['devstack_localrc'].items():
            self.assertIn('='.join(setting), sample)


class AgreementTest(PluginTestCase):
    """The plugin, the sandbox and the manual set the same options."""

    SNIPPETS = sorted((config.TEMPLATES / 'plugins').iterdir())

    def setUp(self):
        super().setUp()
        self.stack(ALL, **DEVICES)
        self.devstack = {
            **self.changes('ironic'),
            **self.changes('neutron'),
            **self.changes('nova'),
        }
        self.manual = ''.join(
            path.read_text()
            for path in (
                *(tests.ROOT / 'doc/source').glob('*.rst'),
                *self.SNIPPETS,
            )
        )
        etc = self.root / 'sandbox'
        config.Renderer(stock=False).write_all(etc)
        self.sandbox = options(
            *(
                path.read_text()
                for name in ('ironic', 'neutron', 'nova', 'tempest')
                for path in sorted((etc / name).rglob('*.*'))
                if path.suffix in ('.conf', '.ini')
            )
        )

    def test_every_snippet_is_in_the_manual_the_sandbox_and_devstack(self):
        for snippet in self.SNIPPETS:
            self.assertIn(f'templates/plugins/{snippet.name}\n', self.manual)
            for key, value in options(snippet.read_text()).items():
                # In a list, ours is the last. The others are examples.
                ours = value.split(',')[-1]
                self.assertIn(key, self.sandbox)
                self.assertEqual(ours, self.devstack[key].split(',')[-1], key)

    def test_devstack_sets_nothing_that_the_others_lack(self):
        ours = {**self.devstack, **self.changes('tempest')}
        for _, name in ours:
            written = rf'^ *{name} = |``(\[\w+\] )?{name}(``| = )'
            self.assertTrue(re.search(written, self.manual, re.M), name)
        self.assertEqual(
            {
                # The sandbox has no classic agent, and Nova at the usual port.
                ('DEFAULT', 'metadata_proxy_shared_secret'),
                ('METADATA', 'nova_metadata_port'),
                ('METADATA', 'host_proxy_listen_port'),
                # Its profile has another name.
                ('outfitter_cleaning_drives', 'cleaners'),
                ('outfitter_cleaning_drives', 'resource_classes'),
            },
            ours.keys() - self.sandbox.keys(),
        )
