"""Ironic's real drivers refuse a plan before the simulated machine boots."""

import types

from ironic.common import states
from ironic.drivers.modules import ipmitool

from ironic_plugin.db import api as db
from tests.functional.ironic_plugin import base
from tests.functional.ironic_plugin import bmc
from tests.steps import bios
from tests.steps import step

PROFILE = 'management.configure_intel_speedselect'


def registry():
    def entry(name, kind, **fields):
        return types.SimpleNamespace(name=name, attribute_type=kind, **fields)

    values = [{'ValueName': 'Enabled'}, {'ValueName': 'Disabled'}]
    attributes = [
        entry('LogicalProc', 'Enumeration', allowable_values=values),
        entry('QuietBoot', 'Boolean'),
    ]
    return types.SimpleNamespace(
        registry_entries=types.SimpleNamespace(attributes=attributes)
    )


class RegistryTest(bmc.RedfishTestCase):
    def setUp(self):
        super().setUp()
        self.bmc.registry = registry()
        self.create('CUSTOM_TYPO', bios(LogicalProc='Disabeld'))

    def test_typo_is_found_by_each_check_once_the_registry_is_cached(self):
        self.set_traits('CUSTOM_TYPO')
        self.assertIn('unchecked: LogicalProc', self.plan()['warnings'][0])

        # The deploy reads the registry before it sets anything.
        self.start('CUSTOM_TYPO')
        self.finish(states.DEPLOYFAIL)
        self.assertEqual(
            (0, {}), (self.bmc.reboots, self.bmc.pending_attributes)
        )
        self.assertIsNone(db.get_bios_changes(self.node.id))
        for found in (
            self.node.last_error,
            self.validation()['reason'],
            self.plan()['problems'],
            self.plan('?template=CUSTOM_TYPO')['problems'],
            self.provision('active', 400).text,
        ):
            self.assertIn('Did you mean Disabled?', str(found))

    def test_boolean_that_is_written_as_text_is_applied(self):
        self.create('CUSTOM_A', bios(QuietBoot='false'))
        self.create('CUSTOM_B', bios(QuietBoot=False))
        self.assertIs(False, self.lease('CUSTOM_A', 'CUSTOM_B')['QuietBoot'])


class DriversTest(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.config(
            enabled_deploy_interfaces=['fake', 'ansible', 'direct'],
            enabled_firmware_interfaces=['fake', 'no-firmware', 'redfish'],
            enabled_management_interfaces=['fake', 'intel-ipmitool'],
        )
        # The driver would ask the ipmitool program for its options.
        self.patch(ipmitool, '_constructor_checks', lambda driver: None)
        self.start_conductor()

    def problems(self, *steps):
        self.create('CUSTOM_A', *steps)
        plan = self.plan('?traits=CUSTOM_A')
        stored = self.dbapi.get_deploy_template_by_name('CUSTOM_A')
        self.dbapi.destroy_deploy_template(stored.id)
        return ' '.join(plan['problems'])

    def test_firmware_settings_are_checked_by_the_drivers_schema(self):
        self.enroll([], ['CUSTOM_A'], firmware_interface='redfish')

        def update(component):
            url = 'http://me:hunter2@192.0.2.1/a.bin'
            settings = [{'component': component, 'url': url}]
            return step('firmware.update', 150, settings=settings)

        self.assertRegex(
            self.problems(update('gpu')), "firmware.update: 'gpu'"
        )
        self.assertNotIn('hunter2', self.problems(update('gpu')))
        self.assertEqual('', self.problems(update('bios')))

    def test_speed_select_needs_one_valid_profile(self):
        self.enroll([], ['CUSTOM_A'], management_interface='intel-ipmitool')
        self.assertIn('needs the argument intel_speed', self.deploy(400))
        for arguments, expected in (
            ({'intel_speedselect_config': 0}, 'Invalid Intel SST-PP'),
            (
                {'intel_speedselect_config': '0x01', 'socket_count': '2'},
                'whole',
            ),
            ({'intel_speedselect_config': '0x01'}, '^$'),
        ):
            self.assertRegex(
                self.problems(step(PROFILE, 200, **arguments)), expected
            )

        # A flavor may request another template together with the profile.
        self.create('CUSTOM_A', bios(a=1))
        self.assertEqual([], self.plan('?template=CUSTOM_A')['problems'])
        self.assertEqual(1, len(self.plan('?traits=')['problems']))
        self.assertEqual([], self.plan('?traits=')['warnings'])

    def test_ramdisk_is_gone_at_the_same_step_with_ansible(self):
        self.enroll([], ['CUSTOM_A'], network_interface='noop')
        for interface in ('direct', 'ansible'):
            self.dbapi.update_node(
                self.node.id, {'deploy_interface': interface}
            )
            self.assertIn('takes 41 or more', self.problems(bios(35, a=1)))
            self.assertEqual('', self.problems(bios(41, a=1)))
