"""Our units, and the playbooks that install them, under a real systemd."""

import re
import textwrap
import unittest

from cloud_sandbox import process
from outfitter import parts
import tests
from tests.slow.deploy import openstack_ansible
from tests.slow.deploy import throwaway
from tests.slow.deploy import tools

CLEANER, PROXY = 'outfitter-device-cleaner', 'outfitter-metadata-proxy'
PREPARE, FINISH = (
    f'{openstack_ansible.RECIPE}/outfitter-{name}.yml'
    for name in ('prepare', 'finish')
)
WITHOUT_CHECK = f'{FINISH} --skip-tags outfitter-check --limit nova_compute'
LEDGER = '/var/lib/nova/outfitter'
PYTHON = throwaway.SCRIPTS / 'python'
NOVA_CONF = f"""
[DEFAULT]
host = host
state_path = /var/lib/nova
transport_url = fake:/
[outfitter]
device_ledger_path = {LEDGER}
"""
AS_THE_AGENT = """
import dataclasses, pathlib
from neutron_ovs_ext.proxy import config, paths
from tests.unit.neutron_ovs_ext import samples
folder = pathlib.Path('/var/lib/neutron/distributed-metadata')
options = dataclasses.replace(samples.OPTIONS, ip_versions=(4,), folder=folder)
folder.mkdir()
(folder / paths.MAP).touch()
(folder / paths.SERVICE_CONFIG).write_text(
    config.render(options, ['127.0.0.1'], config.Log.STDOUT)
)
"""
IDLE_UNIT = '[Service]\nExecStart=/bin/sleep infinity\n'


class UnitsTest(unittest.TestCase):
    def setUp(self):
        self.osa = self.enterContext(
            openstack_ansible.OpenStackAnsible(
                tools.install(self, tools.OPENSTACK_ANSIBLE)
            )
        )
        self.host = self.osa.host

    def main_process(self, unit):
        return self.host.run(f'systemctl show -P MainPID {unit}').strip()

    def users_in(self, unit):
        """Return the user of each of a unit's processes, by command."""
        lines = self.host.run('ps -eo unit:40,user,comm').splitlines()
        rows = [line.split() for line in lines if line.startswith(unit)]
        return sorted((command[:9], user) for _, user, command in rows)

    def wait_until(self, condition, what):
        if not process.poll(condition, 90, 0.5):
            self.fail(f'Not {what}:\n{self.host.run("journalctl -n 40")}')

    def verify(self, *units):
        result = self.host.attempt(f'systemd-analyze verify {" ".join(units)}')
        self.assertEqual((0, ''), (result.returncode, result.stderr))

    def test_every_unit_and_each_drop_in_of_the_manual_is_valid(self):
        self.host.run(f"""
            ln -s {throwaway.SCRIPTS}/outfitter-* /usr/local/bin
            ln -s {throwaway.SCRIPTS}/outfitter-udev /usr/bin
            [ -e /bin/udevadm ] || ln -s true /bin/udevadm
            mkdir -p /opt/nova && ln -s {throwaway.SCRIPTS} /opt/nova/bin
            """)
        units = [
            path
            for package in ('guest_udev', 'neutron_ovs_ext', 'nova_plugin')
            for path in (tests.ROOT / package).rglob('*.service')
        ]
        self.assertEqual(4, len(units))
        self.verify(*map(str, units))
        drop_ins = re.findall(
            r':caption: (\S+\.service).*\n((?:\n|   .*\n)+)',
            (tests.ROOT / 'doc/source/install.rst').read_text(),
        )
        self.assertEqual(3, len(drop_ins))
        for unit, text in drop_ins:
            path = f'/etc/systemd/system/{unit}'
            self.host.write(path, IDLE_UNIT)
            self.host.write(f'{path}.d/override.conf', textwrap.dedent(text))
            self.verify(path)

    def cleaner_is_seen(self):
        return parts.VERSION in self.host.run(
            f'{PYTHON} -c "import pathlib; '
            f'from nova_plugin.one_time_use.store import presence; '
            f"print(presence.find_cleaner(pathlib.Path('{LEDGER}/host')))\""
        )

    def test_cleaner_drops_root_is_restarted_and_follows_the_compute_service(
        self,
    ):
        self.host.write('/etc/nova/nova.conf', NOVA_CONF)
        self.host.write('/etc/systemd/system/nova-compute.service', IDLE_UNIT)
        self.host.run(
            f'runuser -u nova -- {PYTHON} -c "'
            f'from nova_plugin.one_time_use.store import ledger; '
            f"ledger.Ledger('{LEDGER}', 'host').create()\""
        )
        self.host.write('/opt/osa/inventory', '[nova_compute]\nhost\n')
        self.osa.play(WITHOUT_CHECK, [tools.DEVICES])
        self.verify(f'{CLEANER}.service')
        self.wait_until(self.cleaner_is_seen, 'running')
        self.assertEqual(
            [('outfitter', 'nova'), ('outfitter', 'root')],
            self.users_in(CLEANER),
        )
        self.assertIn(
            'changed=0', self.osa.play(WITHOUT_CHECK, [tools.DEVICES])
        )

        self.host.run(f'kill -KILL {self.main_process(CLEANER)}')
        self.assertFalse(self.cleaner_is_seen())
        self.wait_until(self.cleaner_is_seen, 'restarted')
        self.host.run(
            'systemctl start nova-compute; systemctl stop nova-compute'
        )
        self.wait_until(lambda: not self.users_in(CLEANER), 'stopped')
        self.host.run('systemctl start nova-compute')
        self.wait_until(self.cleaner_is_seen, 'started')

        self.osa.play(WITHOUT_CHECK, [])
        self.assertEqual([], self.users_in(CLEANER))
        self.assertEqual(
            '', self.host.run('find /etc/systemd -name "outfitter*"')
        )

    def test_proxy_binds_tap_meta_as_the_agents_user_and_is_restarted(self):
        self.osa.play(PREPARE, [tools.METADATA])
        self.verify(f'{PROXY}.service')
        self.host.run("""
            ip link add tap-meta up type veth peer name guests
            ip address add 240.0.0.1/24 dev tap-meta
            """)
        self.host.run(
            f'cd {tests.ROOT}; runuser -u neutron -- {PYTHON}',
            input=AS_THE_AGENT,
        )

        def listens():
            return '%tap-meta:80' in self.host.run('ss -ltn')

        self.wait_until(listens, 'listening')
        self.assertEqual(
            [('haproxy', 'neutron'), ('outfitter', 'neutron')],
            self.users_in(PROXY),
        )
        first = self.main_process(PROXY)
        self.host.run(f'kill -KILL {first}')
        self.wait_until(
            lambda: self.main_process(PROXY) not in (first, '0') and listens(),
            'restarted',
        )
        self.assertIn('changed=0', self.osa.play(PREPARE, [tools.METADATA]))

        before = self.main_process(PROXY)
        self.host.run(
            f'sed -i "s/{re.escape(parts.VERSION)}/0.0.0/" '
            f'/etc/systemd/system/{PROXY}.service.d/*'
        )
        self.osa.play(PREPARE, [tools.METADATA])
        self.assertNotEqual(before, self.main_process(PROXY))
        self.host.run(f'systemctl stop {PROXY}')
        self.assertEqual([], self.users_in(PROXY))

    def test_playbooks_fail_for_a_typo_and_for_a_feature_that_is_off(self):
        typo = self.osa.attempt(PREPARE, ['device-tags'])
        self.assertIn('device-tags is not one of', typo.stdout)
        missed = self.osa.attempt(FINISH, [tools.TEMPLATES])
        self.assertIn('It is expected to be on', missed.stdout)
        self.assertEqual((2, 2), (typo.returncode, missed.returncode))

    def test_file_of_variables_that_our_folder_hides_is_refused(self):
        self.host.write('/opt/osa/group_vars/all.yml', 'debug: true')
        with self.assertRaisesRegex(AssertionError, 'all hides all.yml'):
            self.osa.play(PREPARE, [])
