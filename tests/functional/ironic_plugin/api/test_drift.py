"""What has changed in a node's BIOS, or in its templates, since its deploy."""

import json

from ironic.conductor import task_manager
from ironic.conductor import utils
from oslo_utils import uuidutils

from ironic_plugin import objects
from ironic_plugin.db import api as db
from osc_plugin import baremetal
from tests import clients
from tests import manual
from tests.functional.ironic_plugin import bmc
from tests.steps import bios


class DriftTest(bmc.RedfishTestCase):
    def setUp(self):
        super().setUp()
        self.bmc.hides_passwords = False
        self.create(
            'CUSTOM_A',
            bios(LogicalProc='Disabled', QuietBoot=False, SetupPassword='a'),
        )
        self.start('CUSTOM_A')
        self.finish()
        self.cloud = clients.connect(clients.Transport(self.app.app, {}))

    def drift(self):
        return [
            (found.kind, found.name, found.deployed, found.current)
            for found in baremetal.DeployDrift.of_all_nodes(
                self.cloud.baremetal
            )
        ]

    def change_bios(self, **values):
        self.bmc.values |= values
        with task_manager.acquire(self.context, self.node.id) as task:
            utils.node_cache_bios_settings(task)

    def change_template(self, path, value, name='CUSTOM_A'):
        change = {'op': 'add', 'path': path, 'value': value}
        self.call('patch', f'/deploy-templates/{name}', [change])

    def test_setting_that_the_deploy_set_is_listed_while_it_is_active(self):
        self.change_bios(SriovGlobalEnable='Enabled', SetupPassword='other')
        self.assertEqual([], self.drift())
        self.change_bios(LogicalProc='Enabled', QuietBoot=True)
        self.assertEqual(
            [
                ('bios', 'LogicalProc', 'Disabled', 'Enabled'),
                ('bios', 'QuietBoot', False, True),
            ],
            self.drift(),
        )
        rows = clients.run_command(
            'baremetal deploy drift list',
            '-f',
            'json',
            sdk_connection=self.cloud,
        )
        self.assertRegex(json.loads(rows)[0]['Time'], r'^20\d\d-.*Z$')
        self.assertEqual(
            ['LogicalProc', 'QuietBoot'],
            manual.run_sample('sample-deploy-drift', cloud=self.cloud),
        )
        self.provision('deleted')
        self.assertEqual([], self.drift())

    def test_template_is_listed_only_if_its_steps_have_changed(self):
        self.change_template('/aliases/-', 'CUSTOM_A')
        self.change_template('/name', 'CUSTOM_B')
        self.assertEqual([], self.drift())
        # This changes only a secret, which the record has masked.
        self.change_template('/steps/0/args/settings/2/value', 'b', 'CUSTOM_B')
        self.assertEqual(
            [('template', 'CUSTOM_A', None, 'edited')], self.drift()
        )
        stored = self.dbapi.get_deploy_template_by_name('CUSTOM_B')
        self.dbapi.destroy_deploy_template(stored.id)
        self.assertEqual(
            [('template', 'CUSTOM_A', None, 'deleted')], self.drift()
        )

    def test_record_of_the_last_release_goes_by_its_steps(self):
        record = db.get_deploy(self.node.id)
        record[objects.DATA]['templates'] = [{'name': 'CUSTOM_A'}]
        record[objects.DATA]['started_at'] = '2000-01-01T00:00:00Z'
        db.put_deploy(self.node.id, record)
        self.change_template('/aliases/-', 'CUSTOM_B')
        self.assertEqual([], self.drift())
        self.change_template('/steps/0/priority', 120)
        self.assertEqual(1, len(self.drift()))

    def test_instance_with_no_record_is_not_compared_with_the_last(self):
        self.change_bios(LogicalProc='Enabled')
        self.provision('deleted')
        self.dbapi.update_node(self.node.id, {'provision_state': 'active'})
        self.assertEqual([], self.drift())
        self.assertEqual('succeeded', self.plan('?last=true')['result'])

    def test_page_with_no_drift_does_not_end_the_list(self):
        self.change_bios(LogicalProc='Enabled')
        for prefix in '0f':
            self.enroll([], uuid=prefix + uuidutils.generate_uuid()[1:])
            self.deploy()
        self.config(max_limit=1, group='api')
        self.assertEqual(1, len(self.drift()))
        self.call('get', '/deploy-drift', status=404, version='1.4')
        self.call('get', '/deploy-drift?marker=a', status=400)
