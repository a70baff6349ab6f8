"""Merging the driver's, the templates' and the user's deploy steps."""

from collections.abc import Iterator, Mapping, Sequence
import dataclasses
import itertools
from typing import Any

# As Ironic has it: interface, step, priority and, optionally, args.
Step = Mapping[str, Any]

_CORE_STEPS = frozenset(
    {
        'deploy.deploy',
        'deploy.write_image',
        'deploy.prepare_instance_boot',
        'deploy.tear_down_agent',
        'deploy.switch_to_tenant_network',
        'deploy.boot_instance',
    }
)


@dataclasses.dataclass(frozen=True)
class Template:
    name: str
    steps: Sequence[Step]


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
    replaced = set(map(_name, requested))
    steps = [x for x in driver_steps if _name(x) not in replaced] + requested
    return sorted(
        (step for step in steps if step['priority'] > 0),
        key=lambda x: (-x['priority'], -interface_ranks[x['interface']]),
    )


def contradictions(
    templates: Sequence[Template], user_steps: Sequence[Step]
) -> list[str]:
    """Describe each way in which one template would undo another."""
    pairs = itertools.combinations(_in_effect(templates, user_steps), 2)
    found = (
        f'{first.name} and {second.name} {problem}'
        for first, second in pairs
        for one, other in itertools.product(first.steps, second.steps)
        for problem in _clashes(one, other)
    )
    return list(dict.fromkeys(found))


def _name(step: Step) -> str:
    return f'{step["interface"]}.{step["step"]}'


def _in_effect(
    templates: Sequence[Template], user_steps: Sequence[Step]
) -> list[Template]:
    replaced = set(map(_name, user_steps))
    return [
        Template(t.name, [x for x in t.steps if _name(x) not in replaced])
        for t in sorted(templates, key=lambda template: template.name)
    ]


def _clashes(one: Step, other: Step) -> Iterator[str]:
    if _name(one) != _name(other):
        return
    if not (one['priority'] and other['priority']):
        if one['priority'] or other['priority']:
            yield f'disagree on whether {_name(one)} runs'
    elif _name(one) == 'bios.apply_configuration':
        first, second = _bios_settings(one), _bios_settings(other)
        for name in sorted(first.keys() & second.keys()):
            # Ironic converts each value to its setting's type: 1 is "1".
            if str(first[name]) != str(second[name]):
                yield f'give BIOS setting {name} different values'
    elif _name(one) in _CORE_STEPS or one['interface'] == 'raid':
        # A second RAID layout may delete the first.
        yield f'both run {_name(one)}, which can run only once'


def _bios_settings(step: Step) -> dict[str, Any]:
    # A malformed list is left to the BIOS interface, which refuses it.
    settings = (step.get('args') or {}).get('settings')
    return {
        str(setting.get('name')): setting.get('value')
        for setting in (settings if isinstance(settings, list) else ())
        if isinstance(setting, Mapping)
    }
