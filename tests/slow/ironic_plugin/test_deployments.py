"""Deploys in turn, and Ironic with no queue, no database or many nodes."""

from concurrent import futures
import json

import requests

from cloud_sandbox import supervisor
from tests.steps import bios
from tests.steps import old_raid
from tests.system.ironic_plugin import base
from tests.system.ironic_plugin.base import BIOS
from tests.system.ironic_plugin.base import cli
from tests.system.ironic_plugin.base import MACHINE

JSON_RPC = """
[DEFAULT]
rpc_transport = json-rpc
[json_rpc]
auth_strategy = noauth
host_ip = 127.0.0.1
"""


class DeploymentsTest(base.DeployTestCase):
    def test_next_deploy_puts_back_what_a_template_changed(self):
        self.template('CUSTOM_SMT', bios(LogicalProc='Disabled'))
        for traits, expected in (['CUSTOM_SMT'], 'Disabled'), ([], 'Enabled'):
            self.request(*traits)
            shown = cli('plan', 'show', MACHINE.name, '-f', 'json')
            self.start()
            last = self.end()
            self.assertEqual('succeeded', last.result, last.error)
            attributes = requests.get(BIOS, timeout=30).json()['Attributes']
            self.assertEqual(expected, attributes['LogicalProc'])
            self.ironic.set_node_provision_state(
                MACHINE.uuid, 'deleted', wait=True
            )
        first = json.loads(shown.stdout)[0]
        self.assertEqual(
            ('restore', bios(LogicalProc='Enabled')['args']),
            (first['Source'], first['Arguments']),
        )

    def test_node_is_planned_and_deployed_over_json_rpc(self):
        self.reconfigure(
            lambda text: text + JSON_RPC, 'ironic-conductor', 'ironic-api'
        )
        self.plan_and_deploy()

    def test_node_is_planned_and_deployed_by_an_api_with_no_database(self):
        setting = '[DEFAULT]\nuse_rpc_for_database = true\n'
        self.reconfigure(lambda text: text + setting, 'ironic-api')
        self.plan_and_deploy()

    def plan_and_deploy(self):
        self.template(
            'CUSTOM_SMT',
            *(
                bios(LogicalProc='Disabled'),
                base.files('/b'),
                base.files('/a'),
            ),
        ).set_aliases(self.ironic, ['CUSTOM_SAFE'])
        self.request('CUSTOM_SAFE')
        refusal = self.ironic.delete(
            '/deploy-templates/CUSTOM_SMT',
            headers={'X-Outfitter-API-Version': '1.5'},
            microversion='1.55',
            retriable_status_codes=[],
        )
        self.assertEqual(
            'outfitter.template.in_use', refusal.json()['error_code']
        )
        self.assertIn('CUSTOM_SMT', base.cli('plan', 'show', 'node-1').stdout)

        self.start()

        self.assertEqual('succeeded', self.end().result)
        self.assertEqual(
            [base.files(path)['args'] for path in ('/b', '/a')],
            [ran['args'] for ran in self.console()[-2:]],
        )

    def test_template_is_enabled_on_a_thousand_nodes_with_progress(self):
        # Nova would create a resource provider for each node.
        supervisor.Supervisor(init_pid=1).stop('nova-compute-metal')
        self.addCleanup(base.restart, 'nova-compute-metal')
        self.template('CUSTOM_MIRROR', old_raid())
        pool = self.enterContext(futures.ThreadPoolExecutor(4))

        def fleet():
            fields = ['uuid', 'traits']
            return list(
                self.ironic.nodes(resource_class='fleet', fields=fields)
            )

        def enroll(number):
            self.ironic.create_node(
                driver='redfish',
                provision_state='enroll',
                raid_interface='agent' if number % 10 else 'no-raid',
                resource_class='fleet',
            )

        self.addCleanup(
            lambda: list(pool.map(self.ironic.delete_node, fleet()))
        )
        list(pool.map(enroll, range(1000)))

        result = base.cli(
            *('template', 'enable', 'CUSTOM_MIRROR', '--resource-class=fleet'),
            '--format=json',
        )

        self.assertEqual(0, result.returncode, result.stderr)
        self.assertIn('of 1000 nodes done', result.stderr)
        self.assertEqual(
            ['enabled'] * 900 + ['unsupported'] * 100,
            sorted(row['Result'] for row in json.loads(result.stdout)),
        )
        self.assertEqual(900, sum(len(node.traits) for node in fleet()))
