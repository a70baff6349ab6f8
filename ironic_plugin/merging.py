"""Merging the driver's, the templates' and the user's deploy steps."""

import collections
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
import itertools
from typing import Any

from ironic_plugin import raid
from ironic_plugin import steps
from ironic_plugin.steps import name_of
from ironic_plugin.steps import Step
from ironic_plugin.steps import Template

_BIOS_RESET = 'bios.factory_reset'


def merge(
    driver_steps: Sequence[Step],
    templates: Sequence[Template],
    user_steps: Sequence[Step],
    interface_ranks: Mapping[str, int],
) -> list[Step]:
    """Return the steps to run, in order.

    A step of the user's replaces that step in the templates, and a template's
    replaces the driver's. Every repeat runs, and priority 0 never does. Steps
    of one priority and interface run by the names of their templates.
    """
    requested = [*user_steps]
    for template in _in_effect(templates, user_steps):
        requested.extend(template.steps)
    replaced = set(map(name_of, requested))
    found = [x for x in driver_steps if name_of(x) not in replaced]
    for step in requested:
        # Templates that agree on a core step do not run it once each.
        if not (
            name_of(step) in steps.CORE
            and name_of(step) in map(name_of, found)
        ):
            found.append(step)
    return sorted(
        (step for step in found if step['priority'] > 0),
        key=lambda x: (-x['priority'], -interface_ranks[x['interface']]),
    )


def resume(
    begun: Sequence[Step],
    plan: Sequence[Step],
    key: Callable[[Step], Hashable],
) -> list[Step]:
    """Return a new plan that starts with the steps that have been begun.

    Ironic counts its way through the list, so a step that came in ahead of
    them would be skipped, and would have the last of them run again.
    """
    done = collections.Counter(map(key, begun))
    left = []
    for step in plan:
        done[key(step)] -= 1
        if done[key(step)] < 0:
            left.append(step)
    return [*begun, *left]


def contradictions(
    templates: Sequence[Template],
    user_steps: Sequence[Step],
    raid_deletes_by_default: bool = False,
) -> list[str]:
    """Describe each way in which one template would undo another."""
    pairs = itertools.combinations(_in_effect(templates, user_steps), 2)
    found = (
        f'{first.name} and {second.name} {problem}'
        for first, second in pairs
        for pair in itertools.product(first.steps, second.steps)
        for problem in _clashes(pair, raid_deletes_by_default)
    )
    return list(dict.fromkeys(found))


def _in_effect(
    templates: Sequence[Template], user_steps: Sequence[Step]
) -> list[Template]:
    replaced = set(map(name_of, user_steps))
    return [
        Template(t.name, [x for x in t.steps if name_of(x) not in replaced])
        for t in sorted(templates, key=lambda template: template.name)
    ]


def _clashes(pair: Sequence[Step], deletes_by_default: bool) -> Iterator[str]:
    early, late = sorted(pair, key=lambda x: -x['priority'])
    name, is_same = name_of(early), name_of(early) == name_of(late)
    if not late['priority']:
        if is_same and early['priority']:
            yield f'disagree on whether {name} runs'
    elif name == steps.BIOS and is_same:
        first, second = _bios_settings(early), _bios_settings(late)
        for setting in sorted(first.keys() & second.keys()):
            # Ironic converts each value to its setting's type: 1 is "1".
            if str(first[setting]) != str(second[setting]):
                yield f'give BIOS setting {setting} different values'
    elif name == steps.BIOS and name_of(late) == _BIOS_RESET:
        yield 'set BIOS values and then reset them'
    elif raid.makes_root(early) and raid.makes_root(late):
        yield 'each have a RAID layout for the root volume'
    elif name == raid.APPLY and raid.deletes(late, deletes_by_default):
        yield 'make a RAID layout and then delete it'
    elif (
        is_same
        and name in steps.CORE
        and steps.args_of(early) != steps.args_of(late)
    ):
        yield f'give {name}, which runs once, different arguments'


def _bios_settings(step: Step) -> dict[str, Any]:
    # A malformed list is refused elsewhere.
    settings = steps.args_of(step).get('settings')
    return {
        str(setting.get('name')): setting.get('value')
        for setting in (settings if isinstance(settings, list) else ())
        if isinstance(setting, Mapping)
    }
