"""What Ironic's real Redfish RAID interface asks of a simulated controller."""

import unittest
from unittest import mock

from ironic.common import policy
from ironic.drivers.modules.redfish import raid as redfish_raid
from oslo_policy import policy as oslo_policy

from ironic_plugin import compat
from tests.functional.ironic_plugin import base
from tests.steps import names
from tests.steps import raid_layout
from tests.steps import step

APPLY, DELETE = 'raid.apply_configuration', 'raid.delete_configuration'
ROOT = {'size_gb': 1, 'raid_level': '1', 'is_root_volume': True}
DATA = {'size_gb': 2, 'raid_level': '0'}
OLD = step(
    'raid.create_configuration',
    10,
    logical_disks=[ROOT],
    delete_configuration=True,
)


class RedfishRaidTest(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.volumes = ['old']

        def create(interface, task, by_controller):
            for disks in by_controller.values():
                self.volumes += [disk['raid_level'] for disk in disks]
            return {}, False

        def delete(interface, task):
            self.volumes.clear()
            return {}, False

        interface = redfish_raid.RedfishRAID
        for owner, name, stand_in in (
            (interface, '_submit_create_configuration', create),
            (interface, '_submit_delete_configuration', delete),
            (redfish_raid, 'get_physical_disks', lambda _: ([], {})),
            (redfish_raid, '_find_configuration', self.on_one_controller),
            (redfish_raid, 'update_raid_config', mock.Mock()),
        ):
            self.patch(owner, name, stand_in)
        self.config(enabled_raid_interfaces=['fake', 'no-raid', 'redfish'])
        self.start_conductor()
        self.enroll(['CUSTOM_A'], raid_interface='redfish')

    def on_one_controller(self, disks, *_):
        return [{**disk, 'controller': 'one'} for disk in disks]

    def deployed(self, *steps, **body):
        self.create('CUSTOM_A', *steps)
        self.deploy(**body)
        return self.volumes

    def test_every_volume_of_a_template_is_made(self):
        self.assertEqual(
            ['old', '1', '0'], self.deployed(raid_layout(ROOT, DATA))
        )

    def test_volumes_that_a_template_turns_off_are_not_made(self):
        layout = raid_layout(
            ROOT, DATA, create_nonroot_volumes='false', delete_existing='false'
        )
        self.assertEqual(['old', '1'], self.deployed(layout))

    def test_existing_volumes_are_deleted_in_a_step_of_the_plan(self):
        self.assertEqual(
            ['1'], self.deployed(raid_layout(ROOT, delete_existing=True))
        )
        self.assertEqual(
            [DELETE, APPLY], names(self.plan('?last=true')['steps'])[1:]
        )

    def test_users_layout_replaces_a_templates_deletion_too(self):
        self.assertEqual(
            ['old', '1'], self.deployed(OLD, deploy_steps=[raid_layout(ROOT)])
        )

    def test_flag_that_is_neither_true_nor_false_is_refused(self):
        self.create('CUSTOM_A', raid_layout(ROOT, delete_existing='maybe'))
        self.assertIn('true or false for delete_existing', self.deploy(400))

    def test_pinned_ironic_refuses_a_layout_that_it_would_make_in_part(self):
        self.create('CUSTOM_A', raid_layout(ROOT, DATA))
        self.pin()
        self.assertIn('would do only part of', self.deploy(400))

    def test_added_deletion_is_disallowed_under_its_own_name(self):
        self.config(disallow_deploy_steps=[DELETE], group='api')
        message = f'{DELETE} is in [api] disallow_deploy_steps'
        self.assertIn(message, self.deploy(400, deploy_steps=[OLD]))
        self.create('CUSTOM_A', OLD)
        self.assertIn(message, self.deploy(400))

    @unittest.skipUnless(
        compat.step_policy_check(), 'This Ironic has no policies for steps.'
    )
    def test_users_step_is_authorized_under_each_name_that_will_run(self):
        enforcer = policy.get_enforcer()
        enforcer.load_rules()
        for name, written in (
            (APPLY, raid_layout(ROOT)),
            (APPLY, OLD),
            (DELETE, OLD),
            (DELETE, raid_layout(ROOT, delete_existing='true')),
        ):
            rule = {f'baremetal:step:execute:{name}': '!'}
            with (
                mock.patch.dict(
                    enforcer.rules, oslo_policy.Rules.from_dict(rule)
                ),
                mock.patch.dict(enforcer.registered_rules),
                mock.patch.object(policy, 'authorize', self.authorize),
            ):
                refusal = self.deploy(403, deploy_steps=[written])
            self.assertIn(name.partition('.')[2], refusal)
        self.assertEqual(['old'], self.volumes)

    def authorize(self, rule, *args, upstream=policy.authorize, **kwargs):
        """Enforce the rules of steps, which Ironic skips without keystone."""
        if not rule.startswith('baremetal:step:'):
            return True
        self.config(auth_strategy='keystone')
        try:
            return upstream(rule, *args, **kwargs)
        finally:
            self.config(auth_strategy='noauth')
