"""Plans for Ironic's real deploy and RAID interfaces. No BMC is asked."""

import json
from unittest import mock

from ironic.conductor import task_manager
from ironic.drivers.modules import agent
from ironic.drivers.modules import fake
from ironic.drivers.modules import pxe
from ironic.drivers.modules.storage import noop

from ironic_plugin.db import api as db
from tests.functional.ironic_plugin import base
from tests.steps import bios
from tests.steps import disks
from tests.steps import names
from tests.steps import old_raid
from tests.steps import step

SIZED = [{**disks()[0], 'size_gb': 100}]


class InterfacesTest(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.config(
            enabled_deploy_interfaces=[
                *('fake', 'direct', 'anaconda', 'bootc', 'ramdisk')
            ],
            enabled_raid_interfaces=[
                *('fake', 'no-raid', 'agent', 'redfish', 'idrac-redfish')
            ],
        )
        self.start_conductor()
        self.enroll([], ['CUSTOM_A'], network_interface='noop')

    def planned(self, deploy, raid, *steps):
        self.dbapi.update_node(
            self.node.id, {'deploy_interface': deploy, 'raid_interface': raid}
        )
        self.create('CUSTOM_A', *steps)
        plan = self.plan('?traits=CUSTOM_A')
        stored = self.dbapi.get_deploy_template_by_name('CUSTOM_A')
        self.dbapi.destroy_deploy_template(stored.id)
        return plan

    def test_step_that_would_be_skipped_or_come_too_late_is_refused(self):
        apply = 'raid.apply_configuration'
        root = step(apply, 50, raid_config={'logical_disks': SIZED})
        for deploy, raid, requested, message in (
            ('anaconda', 'fake', bios(90, a=1), 'takes 101 or more'),
            ('ramdisk', 'fake', bios(90, a=1), 'takes 101 or more'),
            ('bootc', 'redfish', root, 'takes 81 or more'),
            (
                'direct',
                'idrac-redfish',
                old_raid(),
                'only with physical_disks',
            ),
            ('direct', 'agent', step(apply, 90), 'needs the argument'),
        ):
            (problem,) = self.planned(deploy, raid, requested)['problems']
            self.assertIn(message, problem)

    def test_redfish_deletes_the_old_layout_in_a_step_of_its_own(self):
        layout = step(
            *('raid.create_configuration', 10),
            logical_disks=SIZED,
            delete_configuration=True,
        )
        raid = ['raid.delete_configuration', 'raid.apply_configuration']
        for deploy, expected in (
            ('direct', ['deploy.deploy', *raid, 'deploy.write_image']),
            ('anaconda', [*raid, 'deploy.deploy']),
        ):
            plan = self.planned(deploy, 'redfish', layout)
            self.assertEqual([], plan['problems'])
            self.assertEqual(expected, names(plan['steps'])[:4])

    def test_agents_template_is_no_obstacle_to_a_boot_from_a_volume(self):
        self.dbapi.update_node(
            self.node.id,
            {'deploy_interface': 'direct', 'raid_interface': 'agent'},
        )
        self.create('CUSTOM_A', old_raid())
        self.patch(noop.NoopStorage, 'should_write_image', lambda *_: False)
        self.enterContext(mock.patch.object(agent.AgentDeploy, 'validate'))

        self.assertEqual({'result': True}, self.validation())
        self.assertIn('no step', self.plan('?traits=CUSTOM_A')['problems'][0])

    def test_anacondas_own_ending_closes_the_record(self):
        self.config(dhcp_provider='none', group='dhcp')
        for owner, name in (
            (pxe.PXEAnacondaDeploy, 'prepare'),
            (pxe.PXEAnacondaDeploy, 'clean_up'),
            (fake.FakeManagement, 'set_boot_device'),
        ):
            self.enterContext(mock.patch.object(owner, name))
        self.dbapi.update_node(
            self.node.id,
            {
                'deploy_interface': 'anaconda',
                'instance_info': {'traits': ['CUSTOM_A']},
            },
        )
        self.create('CUSTOM_A', bios(Password='hunter2'))
        path = f'/nodes/{self.node.uuid}/states/provision'
        self.call('put', path, {'target': 'active'}, 202)

        with task_manager.acquire(self.context, self.node.uuid) as task:
            task.driver.deploy.reboot_to_instance(task)

        self.assertEqual({'Password': 'hunter2'}, self.bios())
        self.assertEqual('succeeded', self.plan('?last=true')['result'])
        self.assertNotIn('hunter2', json.dumps(db.get_deploy(self.node.id)))
