"""Merging the driver's, the templates' and the user's deploy steps."""

import collections
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterator,
    Mapping,
    Sequence,
)
import itertools

from ironic_plugin.plan import bios
from ironic_plugin.plan import json_values
from ironic_plugin.plan import raid
from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import name_of
from ironic_plugin.plan.steps import Step
from ironic_plugin.plan.steps import Template

_INJECT_FILES = 'deploy.inject_files'
# Repeating one of these steps adds to its effect. If any other step is
# repeated with different arguments, the last run undoes the earlier ones.
_ADDITIVE = (steps.BIOS, raid.APPLY, _INJECT_FILES)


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


def contradictions(
    templates: Sequence[Template],
    user_steps: Sequence[Step],
    raid_deletes_by_default: bool = False,
    additive: Collection[str] = (),
) -> list[str]:
    """Describe each way in which one template would undo another.

    :param additive: The names of further steps whose repeats add up.
    """
    pairs = itertools.combinations(
        _without_overridden(templates, user_steps), 2
    )
    found = (
        f'{first.name} and {second.name} {problem}'
        for first, second in pairs
        for pair in itertools.product(first.steps, second.steps)
        for problem in _clashes(pair, raid_deletes_by_default, additive)
    )
    return list(dict.fromkeys(found))


def _without_overridden(
    templates: Sequence[Template], user_steps: Sequence[Step]
) -> list[Template]:
    replaced = set(map(name_of, user_steps))
    return [
        Template(
            template.name,
            [step for step in template.steps if name_of(step) not in replaced],
        )
        for template in sorted(templates, key=lambda template: template.name)
    ]


def _clashes(
    pair: Sequence[Step], deletes_by_default: bool, additive: Collection[str]
) -> Iterator[str]:
    early, late = sorted(pair, key=lambda step: -step['priority'])
    name, same_name = name_of(early), name_of(early) == name_of(late)
    if not late['priority']:
        if same_name and early['priority']:
            yield f'disagree on whether {name} runs'
    elif name == steps.BIOS and same_name:
        first, second = bios.settings_of(early), bios.settings_of(late)
        for setting in sorted(first.keys() & second.keys()):
            # Ironic converts each value to its setting's type: 1 is "1".
            if str(first[setting]) != str(second[setting]):
                yield f'give BIOS setting {setting} different values'
    elif name == steps.BIOS and name_of(late) == steps.BIOS_RESET:
        yield 'set BIOS values and then reset them'
    elif raid.makes_root(early) and raid.makes_root(late):
        yield 'each have a RAID layout for the root volume'
    elif name == raid.APPLY and raid.deletes(late, deletes_by_default):
        yield 'make a RAID layout and then delete it'
    elif name == _INJECT_FILES and same_name:
        first, second = _files(early), _files(late)
        for place in sorted(first.keys() & second.keys()):
            if first[place] != second[place]:
                yield f'write the file {place} differently'
    elif same_name and json_values.differ(
        steps.args_of(early), steps.args_of(late)
    ):
        if name in steps.CORE:
            yield f'give {name}, which runs once, different arguments'
        elif name not in (*_ADDITIVE, *additive):
            yield (
                f'give {name} different arguments, and it is not in '
                f'[outfitter] additive_steps'
            )


def _files(step: Step) -> dict[str, Mapping[str, object]]:
    # The agent refuses a malformed list, so it is ignored here.
    files = steps.args_of(step).get('files')
    found = {}
    for file in files if isinstance(files, list) else ():
        if isinstance(file, Mapping):
            place = str(file.get('path'))
            if 'partition' in file:
                place += f' of partition {file["partition"]}'
            found[place] = file
    return found
