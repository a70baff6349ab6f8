from unittest import mock

from ironic.common import states
from ironic.conductor import deployments
from ironic.conductor import task_manager
from ironic.drivers.modules import agent
from ironic.drivers.modules import fake

from ironic_plugin import upstream
from tests.functional.ironic_plugin import base
from tests.steps import bios
from tests.steps import names
from tests.steps import step

STOCK_PATH = '/deploy_templates'


class ConductorTestCase(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.start_conductor()

    def two_templates(self, first, second):
        self.create('CUSTOM_A', first, path=STOCK_PATH)
        self.create('CUSTOM_B', second, path=STOCK_PATH)
        self.enroll(['CUSTOM_A', 'CUSTOM_B'])


class StockTest(ConductorTestCase):
    PLUGINS = False

    def test_installed_but_not_enabled_two_bios_templates_are_refused(self):
        self.two_templates(bios(a='1'), bios(b='2'))
        self.assertIn('Duplicate', self.deploy(400))

    def test_stock_passes_a_node_that_cannot_run_its_template(self):
        self.create('CUSTOM_A', bios(a='1'), path=STOCK_PATH)
        self.enroll(['CUSTOM_A'], bios_interface='no-bios')
        self.assertTrue(self.validation()['result'])

    def test_ironic_has_every_private_name_that_we_use(self):
        self.assertEqual([], upstream.CONDUCTOR.problems())
        self.assertEqual([], upstream.API.problems())


class MergingTest(ConductorTestCase):
    def test_two_templates_both_set_their_bios_values_as_was_shown(self):
        self.two_templates(bios(a='1'), bios(Password='hunter2'))
        shown = self.plan()
        self.plan('?last=true', 404)

        self.deploy()

        self.assertEqual({'a': '1', 'Password': 'hunter2'}, self.bios())
        last = self.plan('?last=true')
        self.assertEqual(
            ('succeeded', ['CUSTOM_A', 'CUSTOM_B']),
            (last['result'], last['templates']),
        )
        self.assertEqual(
            [{**x, 'status': 'done'} for x in shown['steps']], last['steps']
        )
        self.assertNotIn(
            'hunter2', str([shown, last, self.node.driver_internal_info])
        )
        self.assertNotIn('outfitter_deploy', self.node.driver_internal_info)

    def test_users_steps_repeat_and_replace_the_templates(self):
        self.two_templates(bios(a='1'), bios(a='2'))
        self.deploy(deploy_steps=[bios('90', x='1'), bios(80, y='2')])
        self.assertEqual({'x': '1', 'y': '2'}, self.bios())

    def test_contradiction_is_refused_before_the_deploy_starts(self):
        self.two_templates(bios(a='1'), bios(a='2'))
        said = 'CUSTOM_A and CUSTOM_B give BIOS setting a different values'
        self.assertIn(said, self.plan()['problems'][0])
        self.assertIn(said, self.validation()['reason'])
        self.assertIn(said, self.deploy(400))
        self.assertEqual([], self.plan('?traits=CUSTOM_A')['problems'])
        self.assertIn(
            'does not have', self.plan('?traits=CUSTOM_C')['problems'][0]
        )

    def test_failed_step_is_named_in_the_last_plan(self):
        self.two_templates(
            bios(120, a='1'), step('bios.apply_configuration', 110)
        )
        path = f'/nodes/{self.node.uuid}/states/provision'
        self.call('put', path, {'target': 'active'}, 202)

        last = self.plan('?last=true')
        self.assertEqual(
            ['done', 'failed', 'not run'], [x['status'] for x in last['steps']]
        )
        self.assertIn('bios.apply_configuration failed', last['error'])

    def test_failure_is_recorded_though_cleaning_up_clears_the_error(self):
        def clean_up(interface, task):
            task.node.last_error = None
            task.node.save()

        self.patch(fake.FakeDeploy, 'clean_up', clean_up)
        self.patch(
            base.DeployableBIOS,
            'execute_deploy_step',
            mock.Mock(side_effect=ValueError('hunter2 is too short')),
        )
        self.create('CUSTOM_A', bios(50, Password='hunter2'))
        self.enroll(['CUSTOM_A'])
        path = f'/nodes/{self.node.uuid}/states/provision'
        self.call('put', path, {'target': 'active'}, 202)

        last = self.plan('?last=true')
        self.assertEqual('failed', last['result'])
        self.assertIn('****** is too short', last['error'])

    def test_unrequested_templates_are_validated_singly(self):
        self.create('CUSTOM_ON', bios(a='1'))
        self.create('CUSTOM_OFF', bios(a='2'))
        self.enroll([], ['CUSTOM_ON', 'CUSTOM_OFF'])
        self.assertEqual({'result': True}, self.validation())

        self.node.bios_interface = 'no-bios'
        self.node.save()
        self.assertIn('Template CUSTOM_ON', self.validation()['reason'])
        self.call('delete', f'{STOCK_PATH}/CUSTOM_OFF', status=204)
        gone, unsupported = self.plan('?traits=CUSTOM_OFF')['warnings']
        self.assertIn('CUSTOM_OFF leads to no template', gone)
        self.assertIn('Template CUSTOM_ON', unsupported)
        self.config(unrequested_templates='warn', group='outfitter')
        self.assertEqual({'result': True}, self.validation())

    def test_alias_leads_to_the_template_that_the_node_names(self):
        for name in 'AB':
            self.create(
                f'CUSTOM_{name}', bios(a=name), aliases=['CUSTOM_FAST']
            )
        self.enroll(['CUSTOM_FAST'])
        self.assertIn('CUSTOM_A and CUSTOM_B', self.validation()['reason'])
        self.deploy(400)
        self.assertEqual([], self.plan('?template=CUSTOM_B')['problems'])

        self.dbapi.add_node_trait(self.node.id, 'CUSTOM_B', '1.0')

        self.assertIn(
            'CUSTOM_FAST', self.plan('?template=CUSTOM_A')['problems'][0]
        )
        self.deploy()
        self.assertEqual({'a': 'B'}, self.bios())

    def test_pinned_ironic_refuses_what_needs_the_plugin_and_runs_the_rest(
        self,
    ):
        self.create('CUSTOM_A', bios(a='1'), aliases=['CUSTOM_FAST'])
        self.enroll(['CUSTOM_FAST'], ['CUSTOM_A'])
        self.config(pin_release_version='2026.1')
        self.assertIn('pinned', self.deploy(400))
        self.assertIn('pinned', self.validation()['reason'])

        self.node.instance_info = {'traits': ['CUSTOM_A']}
        self.node.save()
        self.deploy()
        self.assertEqual({'a': '1'}, self.bios())


class JoiningTest(ConductorTestCase):
    """The fake deploy interface stands in for one that has an agent."""

    def test_agents_steps_join_late_and_none_is_lost_or_run_twice(self):
        ran = []

        def execute(interface, task, planned):
            ran.extend(names([planned]))
            return states.DEPLOYWAIT

        def resume():
            with task_manager.acquire(self.context, self.node.uuid) as task:
                task.process_event('resume')
                deployments.continue_node_deploy(task)

        def offered(interface, task):
            return [
                *interface.deploy_steps,
                *agent.agent_base.get_steps(task, 'deploy', 'deploy'),
            ]

        for owner, name, stand_in in (
            (agent, 'CustomAgentDeploy', fake.FakeDeploy),
            (fake.FakeDeploy, 'get_deploy_steps', offered),
            (fake.FakeDeploy, 'execute_deploy_step', execute),
            (base.DeployableBIOS, 'execute_deploy_step', execute),
        ):
            self.enterContext(mock.patch.object(owner, name, stand_in))
        self.two_templates(bios(a='1'), step('deploy.extra', 50))
        path = f'/nodes/{self.node.uuid}/states/provision'
        self.call('put', path, {'target': 'active'}, 202)
        self.call('delete', f'{STOCK_PATH}/CUSTOM_A', status=204)

        # The BMC's step ends before the agent has been heard from.
        resume()
        self.node.refresh()
        steps = [step('deploy.eager', 150), step('deploy.extra', 0)]
        self.node.set_driver_internal_info(
            'agent_cached_deploy_steps', {'deploy': steps}
        )
        self.node.save()
        for _ in range(3):
            resume()

        self.assertEqual(
            [
                'bios.apply_configuration',
                'deploy.deploy',
                'deploy.eager',
                'deploy.extra',
            ],
            ran,
        )
        self.assertEqual('succeeded', self.plan('?last=true')['result'])
