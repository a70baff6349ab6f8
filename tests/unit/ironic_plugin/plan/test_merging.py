import unittest

import hypothesis
from hypothesis import strategies

from ironic_plugin.plan import contradictions
from ironic_plugin.plan import merging
from tests.steps import bios
from tests.steps import disks
from tests.steps import step

RANKS = {'deploy': 3, 'bios': 2, 'raid': 1}


def raid(priority, root=True, **args):
    layout = {'logical_disks': disks(root=root)}
    return step(
        'raid.apply_configuration', priority, raid_config=layout, **args
    )


def templates(**steps):
    return [merging.Template(*item) for item in steps.items()]


DEPLOY = step('deploy.deploy', 100)
WRITE = step('deploy.write_image', 80)
STEPS = strategies.lists(
    strategies.builds(
        step,
        strategies.sampled_from(['deploy.a', 'bios.a', 'bios.b', 'raid.a']),
        strategies.integers(0, 3),
        mark=strategies.integers(),
    ),
    max_size=4,
)


class MergeTest(unittest.TestCase):
    def merge(self, requested, user=()):
        return merging.merge([WRITE, DEPLOY], requested, user, RANKS)

    def test_two_templates_may_use_one_step(self):
        vmx, smt = bios(vmx='on'), bios(smt='off')
        self.assertEqual(
            [smt, vmx, DEPLOY, WRITE],
            self.merge(templates(VMX=[vmx], SMT=[smt])),
        )

    def test_template_replaces_the_step_of_the_driver(self):
        own = step('deploy.write_image', 80, sparse=True)
        self.assertEqual([DEPLOY, own], self.merge(templates(A=[own])))

    def test_priority_zero_disables_a_step(self):
        off = step('deploy.write_image', 0)
        self.assertEqual([DEPLOY], self.merge(templates(A=[off])))

    def test_user_replaces_the_step_of_every_template(self):
        own = bios(90, vmx='off')
        requested = templates(A=[bios(vmx='on')], B=[bios(smt='on')])
        self.assertEqual([DEPLOY, own, WRITE], self.merge(requested, [own]))

    @hypothesis.given(STEPS, STEPS, STEPS)
    def test_every_requested_step_runs_once_in_one_order(
        self, driver, first, second
    ):
        plan = merging.merge(driver, templates(A=first, B=second), [], RANKS)

        self.assertEqual(
            plan,
            merging.merge(driver, templates(B=second, A=first), [], RANKS),
        )
        for wanted in first + second:
            self.assertEqual(
                1 if wanted['priority'] else 0,
                sum(planned is wanted for planned in plan),
            )
        order = [
            (planned['priority'], RANKS[planned['interface']])
            for planned in plan
        ]
        self.assertEqual(sorted(order, reverse=True), order)

    @hypothesis.given(STEPS, STEPS, STEPS)
    def test_each_step_either_runs_or_has_a_reason(self, driver, given, user):
        sources = driver, templates(A=given), user
        explained = [left_out for left_out, _ in merging.left_out(*sources)]
        self.assertCountEqual(
            map(id, driver + given + user),
            map(id, merging.merge(*sources, RANKS) + explained),
        )

    def test_templates_that_agree_on_a_core_step_run_it_once(self):
        self.assertEqual(
            [DEPLOY, WRITE], self.merge(templates(A=[WRITE], B=[WRITE]))
        )

    @hypothesis.given(STEPS, STEPS, STEPS, strategies.integers(0, 8))
    def test_steps_that_join_late_displace_none(
        self, driver, agent, given, count
    ):
        before = merging.merge(driver, templates(A=given), [], RANKS)
        after = merging.merge(driver + agent, templates(A=given), [], RANKS)

        plan = merging.resume(before[:count], after, id)

        begun = len(before[:count])
        self.assertEqual(before[:count], plan[:begun])
        self.assertCountEqual(map(id, after), map(id, plan))
        priorities = [planned['priority'] for planned in plan[begun:]]
        self.assertEqual(sorted(priorities, reverse=True), priorities)


class ContradictionTest(unittest.TestCase):
    def between(self, first, second, user=()):
        return contradictions.find(templates(A=[first], B=[second]), user)

    def test_different_or_agreeing_bios_settings_combine(self):
        self.assertEqual([], self.between(bios(vmx='on'), bios(smt='off')))
        self.assertEqual([], self.between(bios(cores=1), bios(cores='1')))
        self.assertEqual(
            [], self.between(bios(quiet=True), bios(quiet='true'))
        )

    def test_texts_that_look_like_one_number_differ(self):
        self.assertTrue(self.between(bios(tag='007'), bios(tag='7')))

    def test_clash_is_reported_once_for_each_setting(self):
        many = {
            f'T{number:02}': [bios(a=number), bios(b=number), bios(c=1)] * 5
            for number in range(50)
        }
        self.assertEqual(
            [
                f'T00, T01, T02, T03, T04 and 45 more give BIOS setting '
                f'{name} different values'
                for name in 'ab'
            ],
            contradictions.find(templates(**many), ()),
        )

    def test_template_does_not_contradict_itself(self):
        own = [bios(a=1), bios(a=2), step('bios.factory_reset', 105)]
        self.assertEqual([], contradictions.find(templates(A=own, B=[]), ()))

    def test_one_bios_setting_cannot_have_two_values(self):
        self.assertEqual(
            ['A and B give BIOS setting vmx different values'],
            self.between(bios(vmx='on'), bios(vmx='off')),
        )

    def test_step_cannot_be_both_used_and_disabled(self):
        self.assertEqual(
            ['A and B disagree on whether bios.apply_configuration runs'],
            self.between(bios(vmx='on'), bios(0)),
        )

    def test_core_step_has_one_set_of_arguments(self):
        self.assertEqual([], self.between(WRITE, WRITE))
        (problem,) = self.between(WRITE, step('deploy.write_image', 80, a=1))
        self.assertIn('different arguments', problem)

    def test_other_step_takes_one_set_of_arguments_unless_it_is_additive(self):
        first, second = (step('vendor.tune', 150, to=to) for to in (1, True))
        self.assertEqual([], self.between(first, first))
        (problem,) = self.between(first, second)
        self.assertIn('vendor.tune different arguments', problem)
        both = templates(A=[first], B=[second])
        self.assertEqual(
            [], contradictions.find(both, (), additive=['vendor.tune'])
        )

    def test_injected_files_combine_unless_one_overwrites_another(self):
        def inject(path, content):
            files = [{'path': path, 'content': content}]
            return step('deploy.inject_files', 50, files=files)

        self.assertEqual([], self.between(inject('/a', 1), inject('/b', 2)))
        self.assertEqual(
            ['A and B write the file /a differently'],
            self.between(inject('/a', 1), inject('/a', 2)),
        )

    def test_raid_layouts_combine_unless_one_undoes_the_other(self):
        wiping = {'root': False, 'delete_existing': True}
        self.assertEqual([], self.between(raid(90), raid(85, root=False)))
        self.assertEqual([], self.between(raid(90), raid(95, **wiping)))
        for other, expected in (
            (raid(85), 'each have a RAID layout for the root'),
            (raid(85, **wiping), 'then delete it'),
            (raid(90, **wiping), 'then delete it'),
        ):
            (problem,) = self.between(raid(90), other)
            self.assertIn(expected, problem)

    def test_reset_may_come_before_anothers_bios_values_and_not_after(self):
        self.assertEqual(
            [], self.between(bios(a=1), step('bios.factory_reset', 120))
        )
        self.assertTrue(
            self.between(bios(a=1), step('bios.factory_reset', 105))
        )

    def test_step_of_the_user_settles_a_contradiction(self):
        self.assertEqual(
            [], self.between(bios(vmx='on'), bios(vmx='off'), [bios(vmx='on')])
        )
