"""Each tool's merge of its recipe, judged by the status check and a cloud."""

import pathlib
import subprocess
import tempfile
import unittest

from cloud_sandbox import config
from cloud_sandbox import process
from tests import helpers
from tests.slow.cloud_sandbox import base
from tests.slow.deploy import kolla
from tests.slow.deploy import openstack_ansible
from tests.slow.deploy import tools

SERVICES = (
    *('neutron-openvswitch-agent', 'nova-compute', 'nova-compute-pci'),
    *('nova-api', 'nova-metadata', 'nova-scheduler'),
    *('ironic-conductor', 'ironic-api'),
)
# What each feature alone changes: the services' files, and Nova's commands.
CHANGES = {
    tools.TAGS: ({'nova'}, {'outfitter-nova-compute'}),
    tools.SPECS: ({'nova'}, {'outfitter-nova-scheduler'}),
    tools.DEVICES: ({'nova'}, {'outfitter-nova-compute'}),
    tools.TEMPLATES: ({'ironic'}, set()),
    tools.METADATA: ({'neutron'}, set()),
}


def both_tools(test):
    return (
        test.enterContext(
            kolla.Kolla(tools.install(test, tools.KOLLA['2026.1']))
        ),
        test.enterContext(
            openstack_ansible.OpenStackAnsible(
                tools.install(test, tools.OPENSTACK_ANSIBLE)
            )
        ),
    )


def stock_files():
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        config.Renderer(stock=True).write_all(folder)
        return {
            str(path.relative_to(folder)): path.read_text()
            for path in folder.rglob('*.*')
        }


def changed_projects(before, after):
    return {
        name.partition('/')[0]
        for name in before.keys() & after.keys()
        if tools.options(before[name]) != tools.options(after[name])
    }


def allows_duplicate_tags(text):
    return 'unique_device_tags = false' in text.lower()


class AloneTest(unittest.TestCase):
    def test_each_feature_changes_only_its_service_and_off_changes_none(self):
        stock = stock_files()
        for tool in both_tools(self):
            for feature, expected in CHANGES.items():
                with self.subTest(f'{type(tool).__name__} {feature}'):
                    files, commands = tool.merge([feature], stock)
                    self.assertEqual(
                        expected,
                        (
                            changed_projects(stock, files),
                            set(commands.values()) - commands.keys(),
                        ),
                    )
                    self.assertEqual(
                        feature in (tools.SPECS, tools.DEVICES),
                        allows_duplicate_tags(files['nova/nova.conf']),
                    )
                    if feature == tools.DEVICES:
                        compute = files['nova/nova-compute.conf']
                        self.assertTrue(allows_duplicate_tags(compute))
            # OpenStack-Ansible merges into the paste file of its last run.
            paste = 'nova/api-paste.ini'
            merged, _ = tool.merge(tools.FEATURES, stock)
            files, commands = tool.merge([], stock | {paste: merged[paste]})
            self.assertEqual(set(), changed_projects(stock, files))
            self.assertEqual(list(commands), list(commands.values()))


class CloudTest(base.StockCloudTestCase):
    def test_real_services_run_on_what_each_tool_has_merged(self):
        stock = stock_files()
        for project in ('ironic', 'nova'):
            helpers.run(*self.inside, f'outfitter-{project}-dbsync', 'upgrade')
        proxy = self.enterContext(
            subprocess.Popen(
                [*self.inside, 'outfitter-metadata-proxy'],
                stdout=subprocess.DEVNULL,
            )
        )
        self.addCleanup(helpers.run, *self.command, 'down')
        for tool in both_tools(self):
            with self.subTest(type(tool).__name__):
                self.apply(stock, *tool.merge(tools.FEATURES, stock))
                self.use_each_feature()
                self.assertIsNone(proxy.poll())

    def apply(self, stock, files, commands):
        programs = stock['system/supervisord.conf']
        for command, ours in commands.items():
            programs = programs.replace(f' {command} ', f' {ours} ')
            programs = programs.replace(f' {command}\n', f' {ours}\n')
        for name, text in (
            files | {'system/supervisord.conf': programs}
        ).items():
            (self.state.etc / name).write_text(text)
        self.restart(*SERVICES)

    def use_each_feature(self):
        found = helpers.status(
            *(f'--expect={name}' for name in tools.FEATURES),
            prefix=self.inside,
        )
        self.assertEqual(
            ['On.'] * 5, [details[:3] for _, details in found.values()], found
        )
        expected = ' '.join(
            f'--expect {name}'
            for name in tools.FEATURES
            if name != tools.SPECS
        )
        check = f'outfitter service list --check {expected}'
        process.poll(lambda: not self.attempt(check).returncode, 30, 1)
        self.openstack(check)
        self.boot_guest()
        self.openstack('server device set guest web --tag frontend')
        self.openstack('server delete --wait guest')
        self.assert_refused(
            'flavor create typo --property hw:cpu_policy=dedicatd', 'dedicated'
        )
        self.openstack('flavor explain tiny')
        self.assertEqual(4, len(self.data('otu device list')))
        self.openstack('otu device history')
        self.openstack('baremetal deploy drift list')
