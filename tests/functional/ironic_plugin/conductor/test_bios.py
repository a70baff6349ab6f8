"""One deploy's BIOS settings do not stay for the next."""

from ironic.common import exception
from ironic.common import states
from ironic.conductor import cleaning
from ironic.conductor import servicing
from ironic.conductor import task_manager
from ironic.conductor import utils

from ironic_plugin.plan.masking import MASK
from outfitter import releases
from tests.functional.ironic_plugin import bmc
from tests.functional.ironic_plugin.bmc import FACTORY
from tests.steps import bios
from tests.steps import step

SMT_OFF, SRIOV = 'CUSTOM_SMT_OFF', 'CUSTOM_SRIOV'
SKIPS_REBOOT = releases.at_least('ironic', '2026.1')


class BiosTestCase(bmc.RedfishTestCase):
    def setUp(self):
        super().setUp()
        self.create(SMT_OFF, bios(LogicalProc='Disabled'))
        self.create(SRIOV, bios(SriovGlobalEnable='Enabled'))

    def restoring(self):
        shown = self.plan('?traits=')['steps']
        return [step['args'] for step in shown if step['source'] == 'restore']


class RestoreTest(BiosTestCase):
    def test_next_plan_shows_and_puts_back_what_a_template_changed(self):
        self.assertEqual({}, self.bios())
        self.assertEqual('Disabled', self.lease(SMT_OFF)['LogicalProc'])
        shown = self.plan()['steps']

        self.assertEqual(FACTORY, self.lease())

        self.assertEqual(bios(LogicalProc='Enabled')['args'], shown[0]['args'])
        self.assertEqual(
            [{**planned, 'status': 'done'} for planned in shown],
            self.plan('?last=true')['steps'],
        )
        self.assertEqual([], self.restoring())

    def test_first_value_outlasts_deploys_that_set_it_again(self):
        self.lease(SMT_OFF)
        self.lease(SMT_OFF)
        # Before 2026.1, Ironic reboots even if no value has changed.
        self.assertEqual(1 if SKIPS_REBOOT else 2, self.bmc.reboots)
        self.assertEqual(
            {**FACTORY, 'SriovGlobalEnable': 'Enabled'}, self.lease(SRIOV)
        )
        self.assertEqual(FACTORY, self.lease())

    def test_rebuild_puts_back_a_users_numbers_and_booleans(self):
        self.start(deploy_steps=[bios(QuietBoot=False, PowerCapWatts=300)])
        self.finish()
        # Upstream cannot rebuild a node whose image is of no known type.
        self.patch(utils, 'update_image_type', lambda *_: True)
        self.start(target='rebuild')
        self.finish()
        self.assertEqual(FACTORY, self.bmc.values)

    def test_operators_values_count_though_the_cache_lacks_them(self):
        self.create('CUSTOM_CAP', bios(PowerCapWatts=300))
        self.lease(SMT_OFF)
        self.bmc.values['PowerCapWatts'] = 450
        self.lease('CUSTOM_CAP')
        self.assertEqual({**FACTORY, 'PowerCapWatts': 450}, self.lease())

        for is_previewed in (False, True):
            self.lease('CUSTOM_CAP')
            self.bmc.values['PowerCapWatts'] = 400
            if is_previewed:
                self.assertEqual([], self.restoring())
            self.assertEqual(400, self.lease()['PowerCapWatts'])

    def test_value_left_pending_by_a_stopped_deploy_is_taken_back(self):
        self.start(SMT_OFF)
        self.provision('deleted')
        self.assertEqual(
            {**FACTORY, 'SriovGlobalEnable': 'Enabled'}, self.lease(SRIOV)
        )

    def test_restore_that_is_stopped_is_planned_again(self):
        self.lease(SMT_OFF)
        self.start()
        self.provision('deleted')
        self.bmc.pending_attributes.clear()
        self.assertEqual(FACTORY, self.lease())

    def test_operators_values_come_back_after_a_factory_reset(self):
        self.create('CUSTOM_RESET', step('bios.factory_reset', 120))
        self.bmc.values['SriovGlobalEnable'] = 'Enabled'
        self.assertEqual(FACTORY, self.lease('CUSTOM_RESET'))
        self.assertEqual(
            [bios(SriovGlobalEnable='Enabled')['args']], self.restoring()
        )

    def test_deploy_changes_nothing_that_it_cannot_read_first(self):
        system = self.get_system.return_value
        self.get_system.side_effect = [
            exception.RedfishError(error='busy'),
            *[system] * 9,
        ]
        self.start(SMT_OFF)
        self.finish(states.DEPLOYFAIL)
        self.assertIn('cannot be read', self.node.last_error)
        self.assertEqual({}, self.bmc.pending_attributes)

    def test_restoring_step_is_refused_where_it_is_disallowed(self):
        self.lease(SMT_OFF)
        self.config(
            disallow_deploy_steps=['bios.apply_configuration'], group='api'
        )
        self.assertIn(
            'changed the BIOS settings LogicalProc', self.deploy(400)
        )

    def test_pinned_ironic_records_a_change_and_will_not_pass_it_on(self):
        self.pin()
        self.lease(SMT_OFF)
        self.assertIn('have to be put back', self.deploy(400))
        self.config(pin_release_version=None)
        self.assertEqual(FACTORY, self.lease())

    def test_value_that_the_bmc_rejects_leaves_nothing_to_put_back(self):
        for mistyped in (bios(PowerCapWatts='300'), bios(QuietBoot='false')):
            self.start(deploy_steps=[mistyped])
            self.finish(states.DEPLOYFAIL)
            self.provision('deleted')
            self.assertEqual([], self.restoring())
            self.assertEqual(FACTORY, self.lease())

    def test_original_has_the_bmcs_type_though_a_request_was_rejected(self):
        both = [bios(120, PowerCapWatts=300), bios(PowerCapWatts='200')]
        self.start(deploy_steps=both)
        self.finish(states.DEPLOYFAIL)
        self.provision('deleted')
        self.assertEqual(300, self.bmc.values['PowerCapWatts'])
        self.assertEqual(FACTORY, self.lease())

    def test_number_comes_back_after_a_factory_reset_with_no_registry(self):
        self.bmc.values['PowerCapWatts'] = 450
        self.lease(deploy_steps=[step('bios.factory_reset', 120)])
        self.assertEqual(450, self.lease()['PowerCapWatts'])

    def test_setting_that_is_only_named_like_a_secret_is_put_back(self):
        self.lease(deploy_steps=[bios(PasswordStatus='Locked')])
        self.assertEqual([bios(PasswordStatus=MASK)['args']], self.restoring())
        self.assertEqual(FACTORY, self.lease())

    def test_undeploying_a_waiting_node_leaves_cleanings_reboot_alone(self):
        self.config(
            automated_clean=True,
            clean_step_priority_override=[{'bios.factory_reset': '50'}],
            group='conductor',
        )
        self.start(SMT_OFF)
        self.provision('deleted')
        self.assertEqual(states.CLEANWAIT, self.node.provision_state)
        info = self.node.driver_internal_info
        self.assertTrue(
            info.get('redfish_bios_state') == {'reboot_requested': True}
            or info.get('post_bios_reboot_requested'),
            info,
        )
        self.assertNotIn('outfitter_deploy', info)
        self.assertEqual('failed', self.plan('?last=true')['result'])


class OperatorsStepTest(BiosTestCase):
    def run_step(self, kind, requested, is_applied=True):
        """Run a clean or a service step, through any reboot."""
        del requested['priority']
        self.provision(kind, **{f'{kind}_steps': [requested]})
        if self.node.provision_state in bmc.WAITING.values():
            if is_applied:
                self.bmc.reboot()
            with task_manager.acquire(self.context, self.node.uuid) as task:
                if kind == 'clean':
                    task.process_event('resume', target_state='manageable')
                    cleaning.continue_node_clean(task)
                else:
                    task.process_event('resume')
                    servicing.continue_node_service(task)

    def clean(self, requested):
        self.provision('manage')
        self.run_step('clean', requested)
        self.provision('provide')

    def test_value_that_cleaning_sets_stays_and_the_others_go_back(self):
        self.lease(SMT_OFF, SRIOV)
        self.clean(bios(LogicalProc='Enabled'))
        self.clean(bios(LogicalProc='Disabled'))
        self.assertEqual({**FACTORY, 'LogicalProc': 'Disabled'}, self.lease())

    def test_value_that_servicing_sets_stays(self):
        self.start(SMT_OFF)
        self.finish()
        self.run_step('service', bios(LogicalProc='Disabled'))
        self.provision('deleted')
        self.assertEqual('Disabled', self.lease()['LogicalProc'])

    def test_factory_reset_by_cleaning_leaves_nothing_to_put_back(self):
        self.bmc.values['LogicalProc'] = 'Disabled'
        self.lease(deploy_steps=[bios(LogicalProc='Enabled')])
        self.clean(step('bios.factory_reset', 0))
        self.assertEqual(FACTORY, self.lease())

    def test_cleaning_that_fails_leaves_the_setting_to_be_put_back(self):
        self.lease(SMT_OFF)
        self.provision('manage')
        self.run_step('clean', bios(LogicalProc='Other'), is_applied=False)
        self.assertEqual(
            [bios(LogicalProc='Enabled')['args']], self.restoring()
        )
