"""The checks of steps that need no knowledge of a node."""

import collections
from collections.abc import Collection, Iterator, Sequence
import json

from ironic_plugin.plan import bios
from ironic_plugin.plan import json_values
from ironic_plugin.plan import masking
from ironic_plugin.plan import raid
from ironic_plugin.plan import steps
from ironic_plugin.plan import unmasking
from ironic_plugin.plan.steps import Step
from ironic_plugin.plan.steps import Template

MAX_STEPS = 64
MAX_ALIASES = 32
#: A running plan shares a column of 64 KiB, the node's driver_internal_info.
MAX_BYTES = 48 << 10

# Ironic accepts these steps in a deploy, and then does not run them.
_RESERVED = ('hold', 'power_off', 'power_on', 'reboot', 'wait')


def impossible(
    requested: Sequence[Step], disallowed: Collection[str]
) -> Iterator[str]:
    """Describe what no node could run, among the steps of one source."""
    priorities_by_name = collections.defaultdict(list)
    for step in requested:
        written = steps.name_of(step)
        name = raid.APPLY if raid.is_legacy(step) else written
        priorities_by_name[name].append(step['priority'])
        if step['priority'] and (written in disallowed or name in disallowed):
            yield f'{written} is in [api] disallow_deploy_steps.'
        yield from masked_secrets([step])
        if not _has_valid_settings(step):
            yield (
                f'{written} takes settings as a list, each with a name and a '
                f'value.'
            )
        depth = json_values.depth(steps.args_of(step))
        if depth >= json_values.MAX_READABLE_DEPTH:
            yield f'The arguments of {written} are nested too deeply to read.'
    for name, priorities in priorities_by_name.items():
        enabled = [priority for priority in priorities if priority]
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


def masked_secrets(requested: Sequence[Step]) -> Iterator[str]:
    """Describe each step that has a mask where it needs the secret."""
    for step in filter(unmasking.has_mask, requested):
        yield (
            f'{steps.name_of(step)} has {masking.MASK}, which is how a secret '
            f'is shown. Give the secret itself.'
        )


def oversized(requested: Sequence[Step]) -> Iterator[str]:
    if len(json.dumps(requested)) > MAX_BYTES:
        yield f'The steps come to more than {MAX_BYTES >> 10} KiB of JSON.'


def unsupported_by_upstream(
    templates: Sequence[Template],
    aliases: Sequence[str],
    user_steps: Sequence[Step],
    redfish_raid: bool = False,
) -> list[str]:
    """Describe what a conductor without the hook would refuse or ignore."""
    from_templates = [
        step for template in templates for step in template.steps
    ]
    repeated = {*_repeated(from_templates), *_repeated(user_steps)}
    enabled = [
        step
        for step in (*from_templates, *user_steps)
        if int(step['priority'])
    ]
    reasons = [
        *(f'{alias} is an alias' for alias in aliases),
        *(f'{name} is requested more than once' for name in sorted(repeated)),
        *(
            f'{steps.name_of(step)} has to be translated'
            for step in filter(raid.is_legacy, enabled)
        ),
        *(
            f'Redfish RAID would do only part of {steps.name_of(step)}'
            for step in enabled
            if redfish_raid and raid.is_partly_ignored_by_redfish(step)
        ),
    ]
    if 'deploy.deploy' in map(steps.name_of, enabled):
        reasons.append('deploy.deploy is given a priority')
    return reasons


def refused_while_pinned(
    templates: Sequence[Template],
    aliases: Sequence[str],
    user_steps: Sequence[Step],
    redfish_raid: bool = False,
) -> list[str]:
    return [
        f'Ironic is pinned for an upgrade, and {reason}.'
        for reason in unsupported_by_upstream(
            templates, aliases, user_steps, redfish_raid
        )
    ]


def _has_valid_settings(step: Step) -> bool:
    settings = steps.args_of(step).get('settings', [])
    return steps.name_of(step) != steps.BIOS or (
        isinstance(settings, list) and all(map(bios.is_well_formed, settings))
    )


def _repeated(requested: Sequence[Step]) -> list[str]:
    counts = collections.Counter(map(steps.name_of, requested))
    return [name for name, count in counts.items() if count > 1]
