"""A plan is checked against the machine's registry, disks and agent."""

import dataclasses
import unittest

from ironic_plugin.plan import origins
from ironic_plugin.plan import planning
from ironic_plugin.plan import rules
from ironic_plugin.plan.bios import Setting
from ironic_plugin.plan.steps import Template
from tests.steps import bios
from tests.steps import old_raid
from tests.steps import raid_layout
from tests.steps import step
from tests.unit.ironic_plugin.plan.test_planning import NODE
from tests.unit.ironic_plugin.plan.test_planning import offer

REGISTRY = {
    'ProcTurboMode': Setting(
        'Enabled', 'Enumeration', allowable_values=['Enabled', 'Disabled']
    ),
    'SerialComm': Setting('On', 'Enumeration', allowable_values=['On', 'Off']),
    'Sockets': Setting('1', 'Enumeration', allowable_values=['1', '2']),
    'QuietBoot': Setting('1', 'Boolean'),
    'Watts': Setting('500', 'Integer', lower_bound=0, upper_bound=900),
    'AssetTag': Setting('', 'String', max_length=4),
    'SETUP001': Setting(None, 'Password', min_length=8),
    'Cores': Setting('8', 'Integer', read_only=True),
    'Unlisted': Setting('a'),
}


def plan(*templates, **node):
    return planning.make(
        dataclasses.replace(NODE, **node),
        [
            Template(name, steps)
            for name, steps in zip('AB', templates, strict=False)
        ],
    )


class RegistryTest(unittest.TestCase):
    def test_setting_that_the_bmc_would_refuse_is_a_problem(self):
        for name, value, expected in (
            (
                'ProcTurboMode',
                'Disabeld',
                "'Disabeld'. Did you mean Disabled?",
            ),
            ('ProcTurboMode', 'disabled', 'Did you mean Disabled?'),
            ('ProcTurboMode', 'Shared', 'takes one of Enabled, Disabled'),
            ('ProcTurboMod', 'Enabled', 'Did you mean ProcTurboMode?'),
            ('SerialComm', False, 'not false. Did you mean Off?'),
            ('QuietBoot', 'Enabled', 'takes true or false'),
            ('Watts', 901, 'from 0 to 900'),
            ('Watts', -1, 'from 0 to 900'),
            ('Watts', True, 'a whole number'),
            ('Watts', '1.5', 'a whole number'),
            ('AssetTag', 'rack7', 'length of at most 4'),
            ('SETUP001', 'hunter2', 'length of at least 8'),
            ('Cores', 8, 'is read-only'),
        ):
            with self.subTest(name=name, value=value):
                steps = [bios(**{name: value})]
                (problem,) = plan(steps, bios=REGISTRY).problems
                self.assertIn(expected, problem)
                self.assertNotIn('hunter2', problem)
                resumed = plan(
                    steps, bios=REGISTRY, begun=[('deploy.deploy',)]
                )
                self.assertEqual([], resumed.problems)

    def test_setting_after_a_firmware_update_gets_only_a_warning(self):
        found = plan(
            [step('firmware.update', 150), bios(NewSetting='On')],
            bios=REGISTRY,
            missing={},
            offered=[*NODE.offered, offer('firmware.update')],
        )
        self.assertEqual([], found.problems)
        self.assertIn('no BIOS setting NewSetting', found.warnings[0])

    def test_values_are_given_the_types_that_the_bmc_takes(self):
        found = plan(
            [bios(QuietBoot='False', Watts='0', Sockets=2, AssetTag=7)],
            bios=REGISTRY,
        )
        self.assertEqual(([], []), (found.problems, found.warnings))
        self.assertEqual(
            repr(
                bios(QuietBoot=False, Watts=0, Sockets='2', AssetTag='7')[
                    'args'
                ]
            ),
            repr(found.steps[0]['args']),
        )

    def test_settings_with_no_registry_are_said_to_be_unchecked(self):
        for cache, name, expected in (
            ({}, 'Watts', 'no BIOS registry .* unchecked: Watts'),
            ({'Watts': Setting('1')}, 'Wats', 'Did you mean Watts'),
            (REGISTRY, 'Unlisted', 'values are unchecked: Unlisted'),
        ):
            found = plan([bios(**{name: 1})], bios=cache)
            self.assertEqual([], found.problems)
            self.assertRegex(' '.join(found.warnings), expected)
        self.assertEqual([], plan([]).warnings)

    def test_setting_with_no_name_cannot_be_written(self):
        for name in (None, '', ' ', 7, ['a']):
            settings = [{'name': name, 'value': 'Rack seven'}]
            given = step('bios.apply_configuration', 110, settings=settings)
            (problem,) = rules.impossible([given], ())
            self.assertIn('each with a name', problem)


class DisksTest(unittest.TestCase):
    def test_step_that_destroys_what_was_written_is_refused(self):
        data = {'size_gb': 1, 'raid_level': '1', 'controller': 'software'}
        for given, lowest in (
            (step('deploy.erase_devices_metadata', 70), 81),
            (step('deploy.erase_devices', 80), 81),
            (step('deploy.clean_uefi_nvram', 60), 61),
            (raid_layout(data, priority=70, delete_existing=False), 81),
        ):
            (problem,) = plan([given]).problems
            self.assertIn(f'Give it priority {lowest} or more', problem)
            self.assertEqual(
                [], plan([{**given, 'priority': lowest}]).problems
            )

    def test_layouts_need_disks_of_their_own(self):
        def layout(**fields):
            disk = {'size_gb': 1, 'raid_level': '1', **fields}
            return raid_layout(disk, delete_existing=False)

        software = {'controller': 'software'}
        named, shared = {'physical_disks': ['a', 'b']}, 'share_physical_disks'
        for first, second, overlap in (
            ({}, {}, True),
            ({}, named, True),
            (named, {}, True),
            (named, {'physical_disks': ['b', 'c']}, True),
            (named, {'physical_disks': ['c', 'd']}, False),
            (named | {shared: True}, named, True),
            (named | {shared: True}, named | {shared: True}, False),
            ({'controller': 'one'}, {'controller': 'two'}, False),
            ({'controller': 'one'}, {}, True),
            ({'disk_type': 'ssd'}, {'disk_type': 'hdd'}, False),
            ({'controller': 'software'}, {'controller': 'one'}, True),
            (software | named, software | {'physical_disks': ['c']}, True),
        ):
            with self.subTest(first=first, second=second):
                problems = plan([layout(**first)], [layout(**second)]).problems
                self.assertEqual(
                    ['The RAID layouts from A and B may use the same disks']
                    * overlap,
                    [problem.partition('.')[0] for problem in problems],
                )

    def test_redfish_layouts_clash_on_any_controller_until_both_have_run(self):
        layouts = [
            [
                raid_layout(
                    {'size_gb': 1, 'raid_level': '1', 'controller': name}
                )
            ]
            for name in 'ab'
        ]
        found = plan(*layouts, raid_never_deletes=True)
        self.assertIn('may use the same disks', found.problems[0])
        begun = set(map(origins.identity, found.steps))
        self.assertEqual(
            [], plan(*layouts, raid_never_deletes=True, begun=begun).problems
        )

    def test_generic_agents_refusal_is_a_warning_until_it_is_the_only_one(
        self,
    ):
        needs = 'the generic agent needs "controller": "software"'
        generic = 'generic_hardware_manager'
        for managers, problems, warnings in (
            ((), 0, 1),
            ((generic,), 1, 0),
            ((generic, 'vendor'), 0, 0),
        ):
            found = plan(
                [old_raid()], has_agent_raid=True, hardware_managers=managers
            )
            self.assertEqual(problems, str(found.problems).count(needs))
            self.assertEqual(warnings, str(found.warnings).count(needs))
        self.assertEqual([], plan([old_raid()]).warnings)


class DefaultStepsTest(unittest.TestCase):
    def test_default_step_gets_its_argument_or_is_disabled(self):
        offered = [*NODE.offered, offer('bios.tune', 200, required=['level'])]
        (problem,) = plan([], offered=offered).problems
        self.assertIn('from the driver, needs the argument level', problem)
        for given in (step('bios.tune', 200, level=1), step('bios.tune', 0)):
            self.assertEqual([], plan([given], offered=offered).problems)
