"""RAID steps, and the specification's older way of writing one."""

from collections.abc import Mapping
from typing import Any

from oslo_utils import strutils

from ironic_plugin import steps
from ironic_plugin.steps import Step

APPLY = 'raid.apply_configuration'
DELETE = 'raid.delete_configuration'

_OLD = 'raid.create_configuration'


def is_old(step: Step) -> bool:
    has_layout = 'logical_disks' in steps.args_of(step)
    return steps.name_of(step) == _OLD and has_layout


def translated(
    step: Step, offered: Step | None, before_image: range
) -> dict[str, Any]:
    """Return an old step as today's, at a priority where it can work.

    :param offered: The node's own account of today's step, if it is known.
    :param before_image: The priorities at which a root volume can be made.
    """
    args = dict(steps.args_of(step))
    deletes = args.pop('delete_configuration', False)
    args['raid_config'] = {'logical_disks': args.pop('logical_disks')}
    # Left out, this is true for the agent and false for Redfish.
    args['delete_existing'] = strutils.bool_from_string(deletes)
    if offered and 'create_nonroot_volumes' in (offered.get('argsinfo') or ()):
        args.setdefault('create_nonroot_volumes', True)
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


def disks_of(step: Step) -> list[Mapping[str, Any]]:
    # A malformed layout is left to the RAID interface, which refuses it.
    config = steps.args_of(step).get('raid_config')
    disks = (
        config.get('logical_disks') if isinstance(config, Mapping) else None
    )
    if steps.name_of(step) != APPLY or not isinstance(disks, list):
        return []
    return [x for x in disks if isinstance(x, Mapping)]


def makes_root(step: Step) -> bool:
    return any(x.get('is_root_volume') for x in disks_of(step))


def deletes(step: Step, by_default: bool) -> bool:
    if steps.name_of(step) == APPLY:
        return bool(steps.args_of(step).get('delete_existing', by_default))
    return steps.name_of(step) == DELETE
