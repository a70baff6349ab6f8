import dataclasses
import unittest

from ironic_plugin import aliases
from ironic_plugin import masking
from ironic_plugin import planning
from ironic_plugin import steps
from ironic_plugin import support
from ironic_plugin.steps import Template
from tests.steps import bios
from tests.steps import disks
from tests.steps import names
from tests.steps import old_raid
from tests.steps import step


def offer(name, priority=0, *arguments, required=()):
    known = {x: {'required': x in required} for x in (*arguments, *required)}
    return {**step(name, priority), 'argsinfo': known}


BOOTC = ('deploy.execute_bootc_install', 'deploy.set_boot_to_disk')
#: A node whose agent has yet to boot.
NODE = support.Abilities(
    offered=[
        *(offer(*x) for x in steps.CORE.items() if x[0] not in BOOTC),
        offer('bios.apply_configuration', required=['settings']),
    ],
    ranks={'firmware': 4, 'deploy': 3, 'bios': 2, 'raid': 1},
    lacking={'firmware': 'no-firmware'},
    uses_agent=True,
    awaited=['deploy', 'raid'],
    disallowed=['deploy.burnin_disk'],
)


def plan(*requested, node=NODE, **options):
    return planning.make(node, [Template('A', requested)], **options)


class PlanTest(unittest.TestCase):
    def test_step_that_cannot_run_is_refused_with_the_name_or_the_range(self):
        root = step(
            'raid.apply_configuration',
            70,
            raid_config={'logical_disks': disks()},
        )
        for requested, said in (
            (
                step('bios.apply_configuraton', 110),
                'mean bios.apply_configuration?',
            ),
            (step('bios.nothing', 0), 'no step bios.nothing'),
            (step('firmware.update', 110), 'is no-firmware'),
            (step('deploy.inject_files', 150), 'it takes 41 to 99'),
            (step('deploy.inject_files', 40), 'it takes 41 to 99'),
            (root, 'it takes 81 to 99'),
            (bios(10, a=1), 'it takes 41 or more'),
            (
                step('bios.apply_configuration', 110),
                'needs the argument settings',
            ),
            (step('deploy.write_image', 80, x=1), 'no argument x'),
            (step('deploy.write_image', '35'), 'Its priority is 80'),
            (step('deploy.hold', 50), 'does not run in a deploy'),
            (step('deploy.burnin_disk', 50), 'disallow_deploy_steps'),
        ):
            (problem,) = plan(requested).problems
            self.assertRegex(problem, '^Template A: ')
            self.assertIn(said, problem)

    def test_in_band_step_is_planned_unverified_and_needs_the_agent(self):
        files = step('deploy.inject_files', 50)
        made = plan(files)
        self.assertEqual([], made.problems)
        self.assertEqual(
            [('inject_files', 'A')],
            [
                (x['step'], x['source'])
                for x in map(planning.shown, made.steps)
                if not x['verified']
            ],
        )
        (problem,) = plan(files, step('deploy.deploy', 0)).problems
        self.assertIn('needs the agent', problem)
        heard = dataclasses.replace(NODE, awaited=())
        self.assertIn('no step', plan(files, node=heard).problems[0])

    def test_specifications_raid_runs_before_the_image_and_deletes_if_told(
        self,
    ):
        for args, deletes in (
            ({}, False),
            ({'delete_configuration': False}, False),
            ({'delete_configuration': True}, True),
        ):
            made = plan(old_raid(**args))
            self.assertEqual([], made.problems)
            self.assertEqual(
                ['raid.apply_configuration', 'deploy.write_image'],
                names(made.steps[1:3]),
            )
            self.assertEqual(
                {
                    'raid_config': {'logical_disks': disks()},
                    'delete_existing': deletes,
                },
                made.steps[1]['args'],
            )
        (problem,) = plan(old_raid(), keeps_data=True).problems
        self.assertIn('ephemeral data', problem)

    def test_redfish_is_told_to_make_the_other_volumes_too(self):
        redfish = offer(
            *('raid.apply_configuration', 0, 'raid_config'),
            *('delete_existing', 'create_nonroot_volumes'),
        )
        node = dataclasses.replace(NODE, offered=[*NODE.offered, redfish])
        made = plan(old_raid(), node=node)
        self.assertEqual([], made.problems)
        self.assertIs(True, made.steps[1]['args']['create_nonroot_volumes'])

    def test_translation_never_puts_a_layout_before_its_own_deletion(self):
        made = plan(step('raid.delete_configuration', 50), old_raid())
        (problem,) = made.problems
        self.assertIn('change the order of its RAID steps', problem)
        made = plan(step('raid.delete_configuration', 95), old_raid())
        self.assertEqual([], made.problems)

    def test_old_raid_step_is_disallowed_by_either_name(self):
        for name in ('raid.create_configuration', 'raid.apply_configuration'):
            node = dataclasses.replace(NODE, disallowed=[name])
            (problem,) = plan(old_raid(), node=node).problems
            self.assertIn('disallow_deploy_steps', problem)

    def test_two_root_layouts_are_refused_by_name(self):
        both = [
            Template('MIRROR', [old_raid('1')]),
            Template('STRIPE', [old_raid('0')]),
        ]
        (problem,) = planning.make(NODE, both).problems
        self.assertIn('MIRROR and STRIPE each have a RAID layout', problem)

    def test_disallowed_default_is_in_no_plan(self):
        node = dataclasses.replace(NODE, disallowed=['deploy.write_image'])
        self.assertNotIn('deploy.write_image', names(plan(node=node).steps))


class AliasesTest(unittest.TestCase):
    TEMPLATES = [
        Template('A', [], ['FAST', 'ONLY']),
        Template('B', [], ['FAST']),
    ]

    def resolve(self, traits, node_traits):
        found = aliases.resolve(traits, node_traits, self.TEMPLATES)
        return [x.name for x in found.templates], len(found.problems)

    def test_nodes_own_traits_settle_a_shared_alias(self):
        self.assertEqual((['A'], 0), self.resolve(['ONLY', 'OTHER'], ['ONLY']))
        self.assertEqual(
            (['B'], 0), self.resolve(['FAST', 'B'], ['FAST', 'B'])
        )
        for unsettled in (['FAST'], ['FAST', 'A', 'B']):
            self.assertEqual(([], 1), self.resolve(['FAST'], unsettled))


class MaskingTest(unittest.TestCase):
    def test_secrets_are_hidden_at_any_depth_and_nothing_else_is(self):
        def arguments(secret):
            return {
                'admin_pass': secret,
                'settings': [
                    {'name': 'SetupPassword', 'value': secret},
                    {'name': 'PciPassthrough', 'value': 'Enabled'},
                ],
                'files': [
                    {'path': '/etc/key', 'content': secret, 'mode': 384}
                ],
                'url': f'https://user:{secret}@example.org/a',
            }

        self.assertEqual(
            arguments(masking.MASK), masking.masked(arguments('x9'))
        )

    def test_message_loses_the_secrets_that_it_quotes(self):
        self.assertEqual(
            'Cannot set a to ****** or b to 1 at https://u:******@example.org',
            masking.scrubbed(
                'Cannot set a to x9 or b to 1 at https://u:y8@example.org',
                [bios(AdminPassword='x9', b='1')],
            ),
        )
