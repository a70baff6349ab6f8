"""Making the plan of a deploy, for a preview and for a real deploy alike."""

from collections.abc import Collection, Iterator, Mapping, Sequence
import dataclasses
from typing import Any

from ironic_plugin.plan import bios_registry
from ironic_plugin.plan import contradictions
from ironic_plugin.plan import merging
from ironic_plugin.plan import ordering
from ironic_plugin.plan import origins
from ironic_plugin.plan import raid
from ironic_plugin.plan import rules
from ironic_plugin.plan import steps
from ironic_plugin.plan import support
from ironic_plugin.plan.steps import Step
from ironic_plugin.plan.steps import Template
from ironic_plugin.plan.support import NodeSupport

# Before deploy.deploy, where a BIOS step can run with any deploy interface.
_RESTORE_PRIORITY = 110


@dataclasses.dataclass(frozen=True)
class Plan:
    steps: list[Step]
    #: Why the deploy is refused. It can start only if this is empty.
    problems: list[str]
    #: For the debug log: the steps that do not run, each with the reason.
    left_out: list[tuple[Step, str]]
    #: What could not be checked, or is likely to fail.
    warnings: list[str]


def make(
    node: NodeSupport,
    templates: Sequence[Template],
    user_steps: Sequence[Step] = (),
    preserves_ephemeral: bool = False,
    is_whole_request: bool = True,
) -> Plan:
    """Merge the node's default steps, the templates' and the user's.

    :param preserves_ephemeral: Whether this is a rebuild that has to keep the
        ephemeral partition.
    :param is_whole_request: False to try a template that a deploy may request
        together with others.
    """
    sources = {template.name: template.steps for template in templates}
    sources[origins.USER] = user_steps
    by_source, problems, warnings = {}, [], []
    for source, given in sources.items():
        written = list(map(steps.plain, given))
        by_source[source] = _adapted(source, written, node)
        problems += _source_problems(source, written, by_source[source], node)
        warnings += [
            f'{_label(source)}: {warning}'
            for step in by_source[source]
            for warning in support.warnings(step, node)
        ]

    from_user = by_source.pop(origins.USER)
    defaults, left_out = _defaults(node)
    if raid.APPLY in map(steps.name_of, from_user):
        for source, adapted in by_source.items():
            left_out += [
                (step, f"the user's {raid.APPLY} replaces the step it serves")
                for step in filter(origins.is_added_deletion, adapted)
            ]
            by_source[source] = [
                step for step in adapted if not origins.is_added_deletion(step)
            ]
    templates = [Template(*item) for item in by_source.items()]
    clashes = contradictions.find(
        templates, from_user, node.raid_deletes_by_default, node.additive
    )
    problems += [
        f'The templates {clash}. Request only one of them.'
        for clash in clashes
    ]

    merged = merging.merge(defaults, templates, from_user, node.ranks)
    left_out += merging.left_out(defaults, templates, from_user)
    problems += _merged_problems(merged, node, preserves_ephemeral)
    problems += ordering.destructions(merged, node)
    if not clashes:
        problems += ordering.shared_disks(merged, node)
    if is_whole_request:
        problems += ordering.missing_arguments(merged)
    # Once a step has run, it may have changed the registry.
    if not node.begun:
        warnings += bios_registry.warnings(merged, node.bios)
        _check_bios(merged, node, problems, warnings)
    return Plan(merged, _distinct(problems), left_out, _distinct(warnings))


def with_restore_step(
    plan: Plan, settings: Mapping[str, Any], disallowed: Collection[str]
) -> Plan:
    """Return a plan that first puts these BIOS settings back."""
    if not settings:
        return plan
    priorities = [
        step['priority'] for step in plan.steps if step['interface'] == 'bios'
    ]
    priority = max([_RESTORE_PRIORITY, *priorities])
    interface, _, name = steps.BIOS.partition('.')
    restore = origins.attach(
        {
            'interface': interface,
            'step': name,
            'priority': priority,
            'args': {
                'settings': [
                    {'name': setting, 'value': value}
                    for setting, value in settings.items()
                ]
            },
        },
        source=origins.RESTORE,
        note_code=origins.RESTORES_BIOS,
    )
    position = sum(step['priority'] > priority for step in plan.steps)
    problems = list(plan.problems)
    if steps.BIOS in disallowed:
        problems.append(
            f'An earlier deploy changed the BIOS settings '
            f'{", ".join(settings)}, and {steps.BIOS}, which would put them '
            f'back, is in [api] disallow_deploy_steps. Set them by manual '
            f'cleaning.'
        )
    planned = [*plan.steps[:position], restore, *plan.steps[position:]]
    return dataclasses.replace(plan, steps=planned, problems=problems)


def late_deletions(
    begun: Sequence[Step], remaining: Sequence[Step]
) -> Iterator[str]:
    """Describe each added deletion whose RAID layout has been made already.

    A conductor of another release may have planned the steps that have begun.
    """
    identities = set(map(origins.identity, begun))
    for deletion in filter(origins.is_added_deletion, remaining):
        layout = {**deletion, 'step': raid.APPLY.partition('.')[2]}
        if origins.identity(layout) in identities:
            yield (
                f'{raid.APPLY} has run without the {raid.DELETE} that it asks '
                f'for. Deploy the node again.'
            )


def _defaults(
    node: NodeSupport,
) -> tuple[list[Step], list[tuple[Step, str]]]:
    """Return the steps that run by default, and those that are disallowed."""
    allowed, disallowed = [], []
    for offered in node.offered:
        if not offered['priority']:
            continue
        name = steps.name_of(offered)
        source = origins.AGENT if name in node.from_agent else origins.DRIVER
        step = origins.attach(offered, source=source)
        if name in node.disallowed:
            disallowed.append((step, 'it is in [api] disallow_deploy_steps'))
        else:
            allowed.append(step)
    return allowed, disallowed


def _adapted(
    source: str, written: Sequence[Step], node: NodeSupport
) -> list[Step]:
    """Return one source's steps as this node has to run them."""
    adapted = []
    # Steps that translation moves to one priority keep their written order.
    by_priority = sorted(
        enumerate(written), key=lambda numbered: -numbered[1]['priority']
    )
    for position, step in by_priority:
        origin: dict[str, Any] = {'source': source, 'position': position}
        note = {}
        if raid.is_legacy(step) and not node.offered_step(raid.LEGACY_CREATE):
            note = {
                'note_code': origins.TRANSLATED,
                'written_priority': step['priority'],
            }
            step = raid.translated(step, node.before_image)
        step = raid.with_explicit_flags(step, node.offered_step(raid.APPLY))
        step = bios_registry.with_typed_values(step, node.bios)
        if node.raid_never_deletes and raid.needs_deletion(step):
            adapted.append(
                origins.attach(
                    raid.deletion(step),
                    **origin,
                    note_code=origins.DELETION_ADDED,
                )
            )
        if node.is_unverified(step):
            origin['unverified'] = True
        adapted.append(origins.attach(step, **origin, **note))
    return adapted


def _source_problems(
    source: str,
    written: Sequence[Step],
    adapted: Sequence[Step],
    node: NodeSupport,
) -> list[str]:
    added = filter(origins.is_added_deletion, adapted)
    problems = list(rules.impossible([*written, *added], node.disallowed))
    for step in adapted:
        problems += support.problems(step, node)
    raid_priorities = [
        step['priority'] for step in adapted if step['interface'] == 'raid'
    ]
    if raid_priorities != sorted(raid_priorities, reverse=True):
        problems.append(
            'Translation would change the order of its RAID steps. Give '
            'them all priorities that come before the image is written.'
        )
    return [f'{_label(source)}: {problem}' for problem in problems]


def _check_bios(
    merged: Sequence[Step],
    node: NodeSupport,
    problems: list[str],
    warnings: list[str],
) -> None:
    """Add the settings that the node's registry refuses to a list."""
    found = problems
    for step in merged:
        if step['interface'] == 'firmware':
            # New firmware can have other settings.
            found = warnings
        found += [
            f'{_label(origins.of(step)["source"])}: {problem}'
            for problem in bios_registry.problems(step, node.bios)
        ]


def _label(source: str) -> str:
    return (
        'The given steps' if source == origins.USER else f'Template {source}'
    )


def _distinct(sentences: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(sentences))


def _merged_problems(
    merged: Sequence[Step], node: NodeSupport, preserves_ephemeral: bool
) -> Iterator[str]:
    yield from rules.oversized(merged)
    if not merged:
        yield 'Every step is disabled.'
    boots_agent = 'deploy.deploy' in map(steps.name_of, merged)
    for step in merged:
        name, source = steps.name_of(step), origins.of(step)['source']
        if preserves_ephemeral and step['interface'] == 'raid':
            yield (
                f'{name}, from {source}, could destroy the ephemeral data '
                f'that this rebuild is to preserve.'
            )
        if node.is_unverified(step) and not boots_agent:
            yield (
                f'{name}, from {source}, needs the agent, but deploy.deploy, '
                f'which boots it, is disabled.'
            )
