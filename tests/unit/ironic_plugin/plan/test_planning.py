import dataclasses
import unittest

from ironic_plugin.plan import aliases
from ironic_plugin.plan import origins
from ironic_plugin.plan import planning
from ironic_plugin.plan import steps
from ironic_plugin.plan import support
from ironic_plugin.plan.steps import Template
from tests.steps import bios
from tests.steps import disks
from tests.steps import names
from tests.steps import old_raid
from tests.steps import raid_layout
from tests.steps import step


def offer(name, priority=0, *arguments, required=()):
    known = {
        argument: {'required': argument in required}
        for argument in (*arguments, *required)
    }
    return {**step(name, priority), 'argsinfo': known}


BOOTC = ('deploy.execute_bootc_install', 'deploy.set_boot_to_disk')
#: A node whose agent has yet to boot.
NODE = support.NodeSupport(
    offered=[
        *(
            offer(name, priority)
            for name, priority in steps.CORE.items()
            if name not in BOOTC
        ),
        offer('bios.apply_configuration', required=['settings']),
    ],
    ranks={'firmware': 4, 'deploy': 3, 'bios': 2, 'raid': 1},
    missing={'firmware': 'no-firmware'},
    writes_image=True,
    awaiting_agent=['deploy', 'raid'],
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
        for requested, expected in (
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
            (step('deploy.write_image', 80, colour=1), 'no argument colour'),
            (step('deploy.write_image', '35'), 'Its priority is 80'),
            (step('deploy.hold', 50), 'does not run in a deploy'),
            (step('deploy.burnin_disk', 90), 'disallow_deploy_steps'),
        ):
            (problem,) = plan(requested).problems
            self.assertRegex(problem, '^Template A: ')
            self.assertIn(expected, problem)

    def test_in_band_step_is_planned_unverified_and_needs_the_agent(self):
        files = step('deploy.inject_files', 50)
        made = plan(files)
        self.assertEqual([], made.problems)
        self.assertEqual(
            [('inject_files', 'A')],
            [
                (recorded['step'], recorded['source'])
                for recorded in map(origins.recorded, made.steps)
                if not recorded['verified']
            ],
        )
        (problem,) = plan(files, step('deploy.deploy', 0)).problems
        self.assertIn('needs the agent', problem)
        agent_up = dataclasses.replace(NODE, awaiting_agent=())
        self.assertIn('no step', plan(files, node=agent_up).problems[0])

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
        (problem,) = plan(old_raid(), preserves_ephemeral=True).problems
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

    def test_added_deletion_never_follows_its_own_layout(self):
        node = dataclasses.replace(NODE, raid_never_deletes=True)
        made = plan(old_raid(delete_configuration=True), node=node)
        deletion, layout = made.steps[1:3]
        self.assertEqual(
            [], list(planning.late_deletions([], [deletion, layout]))
        )
        (problem,) = planning.late_deletions([layout], [deletion])
        self.assertIn('Deploy the node again', problem)

    def test_translation_never_puts_a_layout_before_its_own_deletion(self):
        made = plan(step('raid.delete_configuration', 85), old_raid())
        (problem,) = made.problems
        self.assertIn('change the order of its RAID steps', problem)
        made = plan(step('raid.delete_configuration', 95), old_raid())
        self.assertEqual([], made.problems)

    def test_no_step_deletes_volumes_once_the_image_is_written(self):
        def data(priority=70, **args):
            return raid_layout(*disks(root=False), priority=priority, **args)

        redfish = dataclasses.replace(NODE, raid_never_deletes=True)
        agent = dataclasses.replace(NODE, raid_deletes_by_default=True)
        for node, late, fix in (
            (redfish, data(delete_existing=True), 'delete_existing: false'),
            (agent, data(80), 'delete_existing: false'),
            (agent, step('raid.delete_configuration', 70), 'takes 81 to 99'),
        ):
            problem = plan(late, node=node).problems[-1]
            self.assertIn('would erase the image, so it takes 81', problem)
            self.assertIn(fix, problem)
            early = {**late, 'priority': 81}
            self.assertEqual([], plan(early, node=node).problems)
        named = {**disks(root=False)[0], 'physical_disks': ['c', 'd']}
        self.assertIn(
            'no physical_disks', plan(data(), node=redfish).problems[0]
        )
        for node, keeping in (
            (redfish, raid_layout(named, priority=70)),
            (agent, data(delete_existing=False)),
        ):
            self.assertEqual([], plan(keeping, node=node).problems)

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
        ((left_out, reason),) = plan(node=node).left_out
        self.assertEqual(['deploy.write_image'], names([left_out]))
        self.assertIn('disallow_deploy_steps', reason)

    def test_notes_are_stored_as_codes_and_shown_as_sentences(self):
        node = dataclasses.replace(NODE, raid_never_deletes=True)
        made = plan(old_raid(delete_configuration=True), node=node)
        made = planning.with_restore_step(made, {'a': 1}, ())
        noted = [
            recorded
            for recorded in map(origins.recorded, made.steps)
            if 'note_code' in recorded
        ]
        self.assertEqual(
            ['restores_bios', 'deletion_added', 'translated'],
            [recorded['note_code'] for recorded in noted],
        )
        self.assertEqual({None}, {recorded['note'] for recorded in noted})
        shown = origins.shown(noted[2])
        self.assertIn('create_configuration at priority 10', shown['note'])
        self.assertEqual(
            {*old_raid(), 'source', 'verified', 'note'}, shown.keys()
        )

    def test_agents_step_and_an_unverified_step_are_explained(self):
        node = dataclasses.replace(
            NODE,
            offered=[*NODE.offered, offer('deploy.check_disks', 95)],
            from_agent=['deploy.check_disks'],
        )
        made = plan(old_raid(), node=node)
        from_agent, translated = map(origins.explain, made.steps[1:3])
        self.assertEqual(
            'deploy.check_disks at priority 95, from the agent.', from_agent
        )
        self.assertRegex(translated, 'template A. Translated .* unverified')


class AliasesTest(unittest.TestCase):
    TEMPLATES = [
        Template('A', [], ['FAST', 'ONLY']),
        Template('B', [], ['FAST']),
    ]

    def resolve(self, traits, node_traits):
        found = aliases.resolve(traits, node_traits, self.TEMPLATES)
        return [template.name for template in found.templates], len(
            found.problems
        )

    def test_nodes_own_traits_settle_a_shared_alias(self):
        self.assertEqual((['A'], 0), self.resolve(['ONLY', 'OTHER'], ['ONLY']))
        self.assertEqual(
            (['B'], 0), self.resolve(['FAST', 'B'], ['FAST', 'B'])
        )
        for unsettled in (['FAST'], ['FAST', 'A', 'B']):
            self.assertEqual(([], 1), self.resolve(['FAST'], unsettled))
