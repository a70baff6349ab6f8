"""The debug log explains a plan, under the request's ID, with no secret."""

import logging

import fixtures
from ironic.common import context
from ironic.common import states
from ironic.conductor import deployments
from ironic.conductor import task_manager
from oslo_log import formatters

from ironic_plugin.api import provisioning
from ironic_plugin.conductor import debug_log
from ironic_plugin.plan.masking import MASK
from tests.functional.ironic_plugin import bmc
from tests.steps import bios
from tests.steps import raid_layout
from tests.steps import step

SECRET = 'hunter2'


class DebugLogTest(bmc.RedfishTestCase):
    def setUp(self):
        super().setUp()
        self.config(logging_context_format_string='%(request_id)s %(message)s')
        # The logging configuration of Ironic's migrations disables these.
        for module in (debug_log, provisioning):
            self.patch(module.LOG.logger, 'disabled', False)
        self.log = self.useFixture(
            fixtures.FakeLogger(
                'ironic_plugin',
                logging.DEBUG,
                format='%(message)s',
                formatter=formatters.ContextFormatter,
            )
        )
        self.create(
            'CUSTOM_A',
            bios(LogicalProc='Disabled', SetupPassword=SECRET),
            aliases=['CUSTOM_FAST'],
        )
        self.bmc.hides_passwords = False

    def start_conductor(self):
        self.config(enabled_raid_interfaces=['fake', 'no-raid', 'redfish'])
        super().start_conductor()

    def logged(self, request_id):
        return '\n'.join(
            line
            for line in self.log.output.splitlines()
            if line.startswith(f'{request_id} ')
        )

    def logged_by_deploy(self, *traits, status=202, **body):
        self.set_traits(*traits)
        response = self.provision('active', status, **body)
        return self.logged(response.headers['openstack-request-id'])

    def test_deploy_logs_each_trait_and_the_origin_of_each_step(self):
        self.create('CUSTOM_B', step('deploy.deploy', 100))
        self.create('CUSTOM_C', step('deploy.deploy', 100))
        logged = self.logged_by_deploy(
            'CUSTOM_FAST', 'CUSTOM_B', 'CUSTOM_C', 'CUSTOM_OTHER'
        )
        for sentence in (
            "needs the conductor's hook, because CUSTOM_FAST is an alias",
            'Trait CUSTOM_FAST leads to template CUSTOM_A, as its alias.',
            'Trait CUSTOM_B leads to template CUSTOM_B, as its name.',
            'Trait CUSTOM_OTHER leads to no template.',
            f'Node {self.node.uuid}, deploy: Step 1 is '
            'bios.apply_configuration at priority 110, from template CUSTOM_A',
            'from the driver, is left out: template CUSTOM_B overrides it.',
            'from template CUSTOM_C, is left out: a core step runs once',
        ):
            self.assertIn(sentence, logged)
        self.finish()
        self.assertIn('It is recorded as succeeded.', self.log.output)
        self.assertNotIn(SECRET, self.log.output)

    def test_overriding_disabling_and_restoring_are_explained(self):
        self.lease(deploy_steps=[bios(QuietBoot=False, PowerCapWatts=300)])
        logged = self.logged_by_deploy(
            'CUSTOM_A',
            deploy_steps=[
                bios(PowerCapWatts=200, SetupPassword=SECRET),
                step('bios.factory_reset', 0),
            ],
        )
        for sentence in (
            'QuietBoot is put back.',
            'PowerCapWatts is not put back: the plan sets it.',
            "110, from the node's BIOS settings to restore.",
            "110, from the user's request.",
            '100, from the driver.',
            'from template CUSTOM_A, is left out: the user overrides it.',
            'is left out: priority 0 disables it.',
        ):
            self.assertIn(sentence, logged)
        self.assertNotIn(SECRET, self.log.output)

    def test_refusal_that_quotes_a_secret_is_logged_without_it(self):
        self.dbapi.update_node(self.node.id, {'raid_interface': 'redfish'})
        disk = {
            'size_gb': 1,
            'raid_level': '1',
            'controller': {'token': SECRET},
        }
        logged = self.logged_by_deploy(
            status=400, deploy_steps=[raid_layout(disk)]
        )
        self.assertRegex(logged, 'The plan is refused. The given steps: ')
        self.assertIn(MASK, logged)
        self.assertNotIn(SECRET, self.log.output)

    def test_worker_logs_its_tasks_request_and_not_its_threads(self):
        self.start('CUSTOM_A')
        self.assertEqual(states.DEPLOYWAIT, self.node.provision_state)
        self.bmc.reboot()
        heartbeat = context.RequestContext(overwrite=False)
        with task_manager.acquire(heartbeat, self.node.uuid) as task:
            task.process_event('resume')
            deployments.continue_node_deploy(task)
        self.assertIn(
            'resumed deploy: Step 2 is deploy.deploy',
            self.logged(heartbeat.request_id),
        )
