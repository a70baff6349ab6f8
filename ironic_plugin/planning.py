"""Making the plan of a deploy. A preview and a real deploy share this."""

from collections.abc import Hashable, Iterator, Sequence
import dataclasses
from typing import Any

from ironic_plugin import masking
from ironic_plugin import merging
from ironic_plugin import raid
from ironic_plugin import rules
from ironic_plugin import steps
from ironic_plugin import support
from ironic_plugin.steps import Step
from ironic_plugin.steps import Template

AGENT, DRIVER, USER = 'agent', 'driver', 'user'

# The key under which a planned step says where it is from.
_ORIGIN = 'outfitter'


@dataclasses.dataclass(frozen=True)
class Plan:
    steps: list[Step]
    #: With any of these the deploy is refused.
    problems: list[str]


def make(
    node: support.Abilities,
    templates: Sequence[Template],
    user_steps: Sequence[Step] = (),
    keeps_data: bool = False,
) -> Plan:
    """:param keeps_data: Whether it is a rebuild that preserves ephemeral."""
    sources = {x.name: x.steps for x in templates} | {USER: user_steps}
    ready, problems = {}, []
    for source, given in sources.items():
        requested = list(map(steps.plain, given))
        ready[source] = _prepared(source, requested, node)
        label = 'The given steps' if source == USER else f'Template {source}'
        problems += [
            f'{label}: {x}'
            for x in (
                *rules.impossible(requested, node.disallowed),
                *(y for x in ready[source] for y in support.problems(x, node)),
                *_reordered(ready[source]),
            )
        ]
    own = ready.pop(USER)
    templates = [Template(*x) for x in ready.items()]
    problems += [
        f'The templates {x}. Request only one of them.'
        for x in merging.contradictions(
            templates, own, node.raid_deletes_by_default
        )
    ]
    merged = merging.merge(list(_defaults(node)), templates, own, node.ranks)
    problems += _of_the_whole(merged, node, keeps_data)
    return Plan(merged, list(dict.fromkeys(problems)))


def _defaults(node: support.Abilities) -> Iterator[Step]:
    for step in node.offered:
        name = steps.name_of(step)
        if step['priority'] and name not in node.disallowed:
            source = AGENT if name in node.from_agent else DRIVER
            yield {**step, _ORIGIN: {'source': source}}


def _prepared(
    source: str, requested: Sequence[Step], node: support.Abilities
) -> list[Step]:
    prepared: list[Step] = []
    # Steps that are moved to one priority keep the order that they had.
    by_priority = sorted(enumerate(requested), key=lambda x: -x[1]['priority'])
    for position, step in by_priority:
        origin: dict[str, Any] = {'source': source, 'position': position}
        if raid.is_old(step) and not node.offer(steps.name_of(step)):
            origin['note'] = (
                f'Translated from {steps.name_of(step)} at priority '
                f'{step["priority"]}, to run before the image is written.'
            )
            step = raid.translated(
                step, node.offer(raid.APPLY), node.before_image
            )
            if node.raid_never_deletes and raid.deletes(step, False):
                prepared += [_deleting(step, origin)] * bool(step['priority'])
        if node.is_unverified(step):
            origin['unverified'] = True
        prepared.append({**step, _ORIGIN: origin})
    return prepared


def _deleting(step: Step, origin: dict[str, Any]) -> Step:
    """Return the step that does what another's ``delete_existing`` asks."""
    return {
        **step,
        'step': raid.DELETE.partition('.')[2],
        'args': {},
        _ORIGIN: {**origin, 'note': 'Added for delete_configuration.'},
    }


def _reordered(prepared: Sequence[Step]) -> Iterator[str]:
    """Check that a translation has moved no RAID step past another."""
    priorities = [x['priority'] for x in prepared if x['interface'] == 'raid']
    if priorities != sorted(priorities, reverse=True):
        yield (
            'Translation would change the order of its RAID steps. Give '
            'them all priorities that come before the image is written.'
        )


def _of_the_whole(
    merged: Sequence[Step], node: support.Abilities, keeps_data: bool
) -> Iterator[str]:
    yield from rules.oversized(merged)
    if not merged:
        yield 'Every step is disabled.'
    boots_agent = 'deploy.deploy' in map(steps.name_of, merged)
    for step in merged:
        name, source = steps.name_of(step), step[_ORIGIN]['source']
        if keeps_data and step['interface'] == 'raid':
            yield (
                f'{name}, from {source}, could destroy the ephemeral data '
                f'that this rebuild is to preserve.'
            )
        if node.is_unverified(step) and not boots_agent:
            yield (
                f'{name}, from {source}, needs the agent, but deploy.deploy, '
                f'which boots it, is disabled.'
            )


def identity(step: Step) -> Hashable:
    """Return what stays the same of a step when the plan is made again."""
    origin = step.get(_ORIGIN, {})
    return steps.name_of(step), origin.get('source'), origin.get('position')


def shown(step: Step) -> dict[str, Any]:
    """Return a planned step as the API shows it, with no secret."""
    origin = step.get(_ORIGIN, {})
    return {
        **steps.plain(step),
        'args': masking.masked(steps.args_of(step)),
        'source': origin.get('source'),
        'verified': not origin.get('unverified'),
        'note': origin.get('note'),
    }
