"""What can be said of steps without knowing a node."""

import collections
from collections.abc import Collection, Iterator, Mapping, Sequence
import json

from ironic_plugin import raid
from ironic_plugin import steps
from ironic_plugin.steps import Step
from ironic_plugin.steps import Template

MAX_STEPS = 64
MAX_ALIASES = 32
#: Ironic keeps a running plan in a column of 64 KiB, among other things.
MAX_BYTES = 48 << 10

# Ironic accepts these in a deploy, and then leaves them out of it.
_RESERVED = ('hold', 'power_off', 'power_on', 'reboot', 'wait')


def impossible(
    requested: Sequence[Step], disallowed: Collection[str]
) -> Iterator[str]:
    """Describe what no node could run, among the steps of one source."""
    by_name = collections.defaultdict(list)
    for step in requested:
        written = steps.name_of(step)
        name = raid.APPLY if raid.is_old(step) else written
        by_name[name].append(step['priority'])
        if step['priority'] and (written in disallowed or name in disallowed):
            yield f'{written} is in [api] disallow_deploy_steps.'
        if not _has_sound_settings(step):
            yield (
                f'{written} takes settings as a list, each with a name and a '
                f'value.'
            )
    for name, priorities in by_name.items():
        enabled = [x for x in priorities if x]
        if name.partition('.')[2] in _RESERVED:
            yield f'{name} is a step that Ironic does not run in a deploy.'
        if enabled and 0 in priorities:
            yield f'{name} is both disabled and used.'
        if name in steps.CORE and set(enabled) - {steps.CORE[name]}:
            yield (
                f'{name} is a core step. Its priority is {steps.CORE[name]}, '
                f'or 0 to disable it.'
            )
        elif name in steps.CORE and len(enabled) > 1:
            yield f'{name} is a core step, which can run only once.'


def _has_sound_settings(step: Step) -> bool:
    settings = steps.args_of(step).get('settings', [])
    return steps.name_of(step) != steps.BIOS or (
        isinstance(settings, list)
        and all(
            isinstance(x, Mapping) and {'name', 'value'} <= x.keys()
            for x in settings
        )
    )


def oversized(requested: Sequence[Step]) -> Iterator[str]:
    if len(json.dumps(requested)) > MAX_BYTES:
        yield f'The steps come to more than {MAX_BYTES >> 10} KiB of JSON.'


def repeated(requested: Sequence[Step]) -> list[str]:
    counts = collections.Counter(map(steps.name_of, requested))
    return sorted(x for x, count in counts.items() if count > 1)


def beyond_stock(
    templates: Sequence[Template],
    aliases: Sequence[str],
    user_steps: Sequence[Step],
) -> list[str]:
    """Describe what a stock conductor would refuse, or would pass over."""
    from_templates = [x for template in templates for x in template.steps]
    repeats = {*repeated(from_templates), *repeated(user_steps)}
    enabled = [x for x in (*from_templates, *user_steps) if int(x['priority'])]
    return [
        *(f'{x} is an alias' for x in aliases),
        *(f'{x} is requested more than once' for x in sorted(repeats)),
        *(
            f'{steps.name_of(x)} has to be translated'
            for x in filter(raid.is_old, enabled)
        ),
        *(
            f'{x} is given a priority'
            for x in {'deploy.deploy'}.intersection(
                map(steps.name_of, enabled)
            )
        ),
    ]


def while_pinned(
    templates: Sequence[Template],
    aliases: Sequence[str],
    user_steps: Sequence[Step],
) -> list[str]:
    return [
        f'Ironic is pinned for an upgrade, and {x}.'
        for x in beyond_stock(templates, aliases, user_steps)
    ]
