from unittest import mock

from ironic.common import states
from ironic.drivers.modules import agent
from ironic.drivers.modules import fake
from ironic.drivers.modules import ipmitool

from ironic_plugin import upstream
from ironic_plugin.api import middleware
from ironic_plugin.conductor import vendor
from tests.functional.ironic_plugin import base
from tests.steps import bios
from tests.steps import names
from tests.steps import step

SPEED_SELECT = 'management.configure_intel_speedselect'


def profile(code):
    return step(SPEED_SELECT, 150, intel_speedselect_config=code)


class ConductorTestCase(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.config(enabled_management_interfaces=['fake', 'intel-ipmitool'])
        # The interface asks ipmitool for its options as it is loaded.
        self.patch(ipmitool, '_constructor_checks', mock.Mock())
        self.start_conductor()

    def two_templates(self, first, second):
        self.create('CUSTOM_A', first, path=base.UPSTREAM_PATH)
        self.create('CUSTOM_B', second, path=base.UPSTREAM_PATH)
        self.enroll(['CUSTOM_A', 'CUSTOM_B'])


class UpstreamTest(ConductorTestCase):
    PLUGINS = False

    def test_installed_but_not_enabled_two_bios_templates_are_refused(self):
        self.two_templates(bios(a='1'), bios(b='2'))
        self.assertIn('Duplicate', self.deploy(400))

    def test_upstream_passes_a_node_that_cannot_run_its_template(self):
        self.create('CUSTOM_A', bios(a='1'), path=base.UPSTREAM_PATH)
        self.enroll(['CUSTOM_A'], bios_interface='no-bios')
        self.assertTrue(self.validation()['result'])

    def test_ironic_has_every_private_name_that_we_use(self):
        self.assertEqual([], upstream.CONDUCTOR.problems())
        self.assertEqual([], upstream.API.problems())


class MergingTest(ConductorTestCase):
    def test_plugins_can_be_loaded_again_in_one_process(self):
        vendor.HookInstaller()
        middleware.mount(self.app)
        self.two_templates(bios(a='1'), bios(b='2'))
        self.deploy()
        self.assertEqual({'a': '1', 'b': '2'}, self.bios())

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
            [{**planned, 'status': 'done'} for planned in shown['steps']],
            last['steps'],
        )
        self.assertNotIn(
            'hunter2', str([shown, last, self.node.driver_internal_info])
        )
        self.assertNotIn('outfitter_deploy', self.node.driver_internal_info)

    def test_users_steps_repeat_and_replace_the_templates(self):
        self.two_templates(bios(a='1'), bios(a='2'))
        self.deploy(deploy_steps=[bios('90', c='1'), bios(80, d='2')])
        self.assertEqual({'c': '1', 'd': '2'}, self.bios())

    def test_contradiction_is_refused_before_the_deploy_starts(self):
        self.two_templates(bios(a='1'), bios(a='2'))
        message = 'CUSTOM_A and CUSTOM_B give BIOS setting a different values'
        self.assertIn(message, self.plan()['problems'][0])
        self.assertIn(message, self.validation()['reason'])
        self.assertIn(message, self.deploy(400))
        self.assertEqual([], self.plan('?traits=CUSTOM_A')['problems'])
        self.assertIn(
            'does not have', self.plan('?traits=CUSTOM_C')['problems'][0]
        )

    def test_different_arguments_are_refused_unless_the_step_is_additive(self):
        self.two_templates(profile('0x00'), profile('0x02'))
        self.node.management_interface = 'intel-ipmitool'
        self.node.save()
        message = (
            f'CUSTOM_A and CUSTOM_B give {SPEED_SELECT} different arguments'
        )

        (problem,) = self.plan()['problems']
        self.assertIn(message, problem)
        self.assertIn(message, self.deploy(400))

        self.config(additive_steps=[SPEED_SELECT], group='outfitter')
        self.assertEqual([], self.plan()['problems'])

    def test_failed_step_is_named_in_the_last_plan(self):
        self.two_templates(
            bios(120, a='1'), step('bios.apply_configuration', 110)
        )
        path = f'/nodes/{self.node.uuid}/states/provision'
        self.call('put', path, {'target': 'active'}, 202)

        last = self.plan('?last=true')
        self.assertEqual(
            ['done', 'failed', 'not run'],
            [planned['status'] for planned in last['steps']],
        )
        self.assertIn('bios.apply_configuration failed', last['error'])

    def test_failure_is_recorded_though_cleaning_up_clears_the_error(self):
        def clean_up(_, task):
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

    def test_unrequested_templates_are_validated_one_by_one(self):
        self.create('CUSTOM_ON', bios(a='1'))
        self.create('CUSTOM_OFF', bios(a='2'))
        off = self.dbapi.get_deploy_template_by_name('CUSTOM_OFF')
        self.enroll([], ['CUSTOM_ON', 'CUSTOM_OFF'])
        self.assertEqual({'result': True}, self.validation())

        self.node.bios_interface = 'no-bios'
        self.node.save()
        self.assertIn('Template CUSTOM_ON', self.validation()['reason'])
        self.dbapi.destroy_deploy_template(off['id'])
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
        self.pin()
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

        def execute(_, task, planned):
            ran.extend(names([planned]))
            return states.DEPLOYWAIT

        def offered(deploy, task):
            return [
                *deploy.deploy_steps,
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
        self.dbapi.delete_node_trait(self.node.id, 'CUSTOM_A')
        self.call('delete', f'{base.UPSTREAM_PATH}/CUSTOM_A', status=204)

        # The BMC's step ends before the agent has been heard from.
        self.resume()
        steps = [step('deploy.eager', 150), step('deploy.extra', 0)]
        self.node.set_driver_internal_info(
            'agent_cached_deploy_steps', {'deploy': steps}
        )
        self.node.save()
        for _ in range(3):
            self.resume()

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
