import unittest

import hypothesis
from hypothesis import strategies

from ironic_plugin import merging

RANKS = {'deploy': 3, 'bios': 2, 'raid': 1}


def step(name, priority, **args):
    interface, method = name.split('.')
    return {
        'interface': interface,
        'step': method,
        'priority': priority,
        'args': args,
    }


def bios(priority=110, **values):
    settings = [{'name': x, 'value': y} for x, y in values.items()]
    return step('bios.apply_configuration', priority, settings=settings)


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
    def test_every_requested_step_runs_once_in_one_order(self, driver, a, b):
        plan = merging.merge(driver, templates(A=a, B=b), [], RANKS)

        self.assertEqual(
            plan, merging.merge(driver, templates(B=b, A=a), [], RANKS)
        )
        for wanted in a + b:
            self.assertEqual(
                1 if wanted['priority'] else 0, sum(x is wanted for x in plan)
            )
        order = [(x['priority'], RANKS[x['interface']]) for x in plan]
        self.assertEqual(sorted(order, reverse=True), order)


class ContradictionTest(unittest.TestCase):
    def between(self, first, second, user=()):
        return merging.contradictions(templates(A=[first], B=[second]), user)

    def test_different_or_agreeing_bios_settings_combine(self):
        self.assertEqual([], self.between(bios(vmx='on'), bios(smt='off')))
        self.assertEqual([], self.between(bios(cores=1), bios(cores='1')))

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

    def test_core_and_raid_steps_run_only_once(self):
        for once in (WRITE, step('raid.apply_configuration', 90)):
            (problem,) = self.between(once, once)
            self.assertIn('can run only once', problem)

    def test_step_of_the_user_settles_a_contradiction(self):
        self.assertEqual(
            [], self.between(bios(vmx='on'), bios(vmx='off'), [bios(vmx='on')])
        )
