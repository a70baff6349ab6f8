"""RAID steps, and the legacy form of one that the specification uses."""

from collections.abc import Iterator, Mapping
from typing import Any

from oslo_utils import strutils

from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import Step

APPLY = 'raid.apply_configuration'
DELETE = 'raid.delete_configuration'
LEGACY_CREATE = 'raid.create_configuration'

_FLAGS = ('create_nonroot_volumes', 'create_root_volume', 'delete_existing')


def is_legacy(step: Step) -> bool:
    has_layout = 'logical_disks' in steps.args_of(step)
    return steps.name_of(step) == LEGACY_CREATE and has_layout


def translated(step: Step, before_image: range) -> dict[str, Any]:
    """Return a legacy step as apply_configuration, at a priority that works.

    :param before_image: The priorities at which a root volume can be made.
    """
    args = dict(steps.args_of(step))
    deletes = args.pop('delete_configuration', False)
    args['raid_config'] = {'logical_disks': args.pop('logical_disks')}
    # If it is omitted, this is true for the agent and false for Redfish.
    args['delete_existing'] = strutils.bool_from_string(deletes)
    priority = step['priority']
    if priority and priority not in before_image:
        # This leaves room for other steps on both sides.
        priority = before_image.start + 9
    return {
        **step,
        'step': APPLY.partition('.')[2],
        'args': args,
        'priority': priority,
    }


def with_explicit_flags(step: Step, offered: Step | None) -> Step:
    """Return a step with the flags that make every driver apply its layout.

    :param offered: The step as the node's RAID interface lists it, if known.
    """
    if steps.name_of(step) != APPLY:
        return step
    args = dict(steps.args_of(step))
    for flag in _FLAGS:
        # Ironic and the agent treat the string "false" as true.
        if strutils.is_valid_boolstr(args.get(flag)):
            args[flag] = strutils.bool_from_string(args[flag])
    if offered and 'create_nonroot_volumes' in (offered.get('argsinfo') or ()):
        # If it is omitted, this is false for Redfish.
        args.setdefault('create_nonroot_volumes', True)
    return {**step, 'args': args}


def bad_flags(step: Step) -> Iterator[str]:
    for flag in _FLAGS:
        if not isinstance(steps.args_of(step).get(flag, False), bool):
            yield f'{APPLY} takes true or false for {flag}.'


def deletion(step: Step) -> Step:
    """Return the deletion that a step's ``delete_existing`` asks for."""
    return {**step, 'step': DELETE.partition('.')[2], 'args': {}}


def may_be_redfish(interface: str | None) -> bool:
    """Judge a RAID interface by its name, which is all that the API has.

    Every interface except ``agent`` could be a subclass of Redfish RAID.
    """
    return interface != 'agent'


def expanded(step: Step, is_redfish: bool) -> list[Step]:
    """Return the steps that would run in place of a requested step."""
    if is_legacy(step):
        step = translated(step, steps.IN_BAND)
    step = with_explicit_flags(step, None)
    if is_redfish and needs_deletion(step):
        return [deletion(step), step]
    return [step]


def needs_deletion(step: Step) -> bool:
    """Say whether Redfish RAID would leave volumes that a step deletes."""
    return (
        steps.name_of(step) == APPLY
        and bool(step['priority'])
        and steps.args_of(step).get('delete_existing') is True
    )


def is_partly_ignored_by_redfish(step: Step) -> bool:
    return needs_deletion(with_explicit_flags(step, None)) or (
        'create_nonroot_volumes' not in steps.args_of(step)
        and not all(disk.get('is_root_volume') for disk in disks_of(step))
    )


def disks_of(step: Step) -> list[Mapping[str, Any]]:
    # The RAID interface refuses a malformed layout, so it is ignored here.
    config = steps.args_of(step).get('raid_config')
    disks = (
        config.get('logical_disks') if isinstance(config, Mapping) else None
    )
    if steps.name_of(step) != APPLY or not isinstance(disks, list):
        return []
    return [disk for disk in disks if isinstance(disk, Mapping)]


def makes_root(step: Step) -> bool:
    return any(disk.get('is_root_volume') for disk in disks_of(step))


def deletes(step: Step, by_default: bool) -> bool:
    if steps.name_of(step) == APPLY:
        return bool(steps.args_of(step).get('delete_existing', by_default))
    return steps.name_of(step) == DELETE
