"""Merging the driver's, the templates' and the user's deploy steps."""

import collections
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import name_of
from ironic_plugin.plan.steps import Step
from ironic_plugin.plan.steps import Template


def merge(
    default_steps: Sequence[Step],
    templates: Sequence[Template],
    user_steps: Sequence[Step],
    interface_ranks: Mapping[str, int],
) -> list[Step]:
    """Return the steps to run, in order.

    A user's step replaces the steps of that name in the templates, and either
    replaces the driver's or the agent's. Repeated steps all run, and a step
    with priority 0 does not. Steps that have the same priority and interface
    run in the order of their templates' names.
    """
    candidates = _candidates(default_steps, templates, user_steps)
    return sorted(
        (step for step, why_left_out in candidates if not why_left_out),
        key=lambda step: (
            -step['priority'],
            -interface_ranks[step['interface']],
        ),
    )


def left_out(
    default_steps: Sequence[Step],
    templates: Sequence[Template],
    user_steps: Sequence[Step],
) -> list[tuple[Step, str]]:
    """Return the steps that :func:`merge` leaves out, each with the reason."""
    candidates = _candidates(default_steps, templates, user_steps)
    return [(step, reason) for step, reason in candidates if reason]


def _candidates(
    default_steps: Sequence[Step],
    templates: Sequence[Template],
    user_steps: Sequence[Step],
) -> Iterator[tuple[Step, str | None]]:
    """Yield every step, with the reason why it does not run, or None."""
    by_name = sorted(templates, key=lambda template: template.name)
    from_templates = [step for template in by_name for step in template.steps]
    replaced_by = {
        name_of(step): f'template {template.name}'
        for template in reversed(by_name)
        for step in template.steps
    }
    replaced_by_user = dict.fromkeys(map(name_of, user_steps), 'the user')
    core_steps = set()
    for source_steps, replacements in (
        (default_steps, replaced_by | replaced_by_user),
        (user_steps, {}),
        (from_templates, replaced_by_user),
    ):
        for step in source_steps:
            name = name_of(step)
            if name in replacements:
                yield step, f'{replacements[name]} overrides it'
                continue
            if name in core_steps:
                yield step, 'a core step runs once, and it is already planned'
            elif step['priority'] <= 0:
                yield step, 'priority 0 disables it'
            else:
                yield step, None
            if name in steps.CORE and source_steps is not default_steps:
                core_steps.add(name)


def resume(
    begun: Sequence[Step],
    plan: Sequence[Step],
    key: Callable[[Step], Hashable],
) -> list[Step]:
    """Return a new plan that starts with the steps that have begun.

    Ironic keeps an index into the list. If a new step were inserted before
    that index, Ironic would skip it and run the current step again.
    """
    unmatched = collections.Counter(map(key, begun))
    remaining = []
    for step in plan:
        unmatched[key(step)] -= 1
        if unmatched[key(step)] < 0:
            remaining.append(step)
    return [*begun, *remaining]
