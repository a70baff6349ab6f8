"""A node's record of the BIOS settings that its deploys have changed."""

from collections.abc import Sequence
import dataclasses
from typing import Any

from ironic.common import exception
from ironic.conductor import utils
from ironic.drivers.modules import noop
from ironic.drivers.modules.redfish import bios as redfish_bios
from ironic.drivers.modules.redfish import utils as redfish_utils
from oslo_log import log as logging
import sushy

from ironic_plugin import compat
from ironic_plugin.conductor import debug_log
from ironic_plugin.db import api as db
from ironic_plugin.plan import bios
from ironic_plugin.plan import masking
from ironic_plugin.plan.steps import Step

LOG = logging.getLogger(__name__)

_VERSION = 1


def to_restore(task: Any, plan: Sequence[Step]) -> dict[str, Any]:
    """Return what a plan has to put back, without recording anything."""
    changes = _load(task)
    if not changes or not _has_bios(task):
        return {}
    current = cached(task)
    if any(change['state'] == bios.UNCERTAIN for change in changes.values()):
        # Only the BMC knows whether a failed deploy has left a value pending.
        try:
            current = _with_redfish_values(task, current)
        except Exception as exc:
            LOG.warning(
                'The pending BIOS settings of node %s cannot be read: %s',
                task.node.uuid,
                exc,
            )
    return _choose_restored(task, changes, current, plan)


def refresh(task: Any) -> None:
    """Try to refresh Ironic's cache, so that a preview uses current values."""
    if _load(task) and _has_bios(task) and not task.node.reservation:
        utils.node_cache_bios_settings(task)


def read(task: Any, plan: Sequence[Step]) -> dict[str, bios.Setting]:
    """Return the BMC's settings, if a plan has any to change or put back."""
    if not (_has_bios(task) and (_load(task) or bios.is_changed_by(plan))):
        return {}
    current = _read_from_bmc(task)
    masking.add_password_names(
        name for name in current if current[name].attribute_type == 'Password'
    )
    return current


def begin(
    task: Any,
    plan: Sequence[Step],
    current: dict[str, bios.Setting],
    can_restore: bool = True,
) -> dict[str, Any]:
    """Record what a plan is about to change, and return what it puts back."""
    changes = _load(task)
    if not (_has_bios(task) and (changes or current)):
        return {}
    restored = (
        _choose_restored(task, changes, current, plan) if can_restore else {}
    )
    _store(task, bios.at_start(changes, current, plan, restored))
    return restored


def end(task: Any, succeeded: bool) -> None:
    # Ironic leaves these in the node if a deploy ends during a BIOS step's
    # reboot. The next BIOS step would treat them as its own and apply nothing.
    for key in compat.BIOS_STATE_KEYS:
        task.node.del_driver_internal_info(key)
    if changes := _load(task):
        _store(task, bios.at_end(changes, cached(task), succeeded))


def forget(task: Any, step: Step) -> None:
    """Stop tracking the settings that a clean or service step has set."""
    if changes := _load(task):
        _store(task, bios.without_those_set_by(changes, step))


def cached(task: Any) -> dict[str, bios.Setting]:
    """Return the settings that Ironic has cached, with their registry."""
    return {
        name: bios.Setting(**fields)
        for name, fields in db.bios_settings_of(task.node.id).items()
    }


def _choose_restored(
    task: Any,
    changes: bios.Changes,
    current: dict[str, bios.Setting],
    plan: Sequence[Step],
) -> dict[str, Any]:
    restored = bios.to_restore(changes, current, plan)
    skipped = bios.not_restored(changes, current, plan)
    debug_log.decisions(
        task,
        'BIOS settings that earlier deploys changed',
        [
            *(f'{name} is put back.' for name in restored),
            *(
                f'{name} is not put back: {reason}.'
                for name, reason in skipped.items()
            ),
        ],
    )
    return restored


def _has_bios(task: Any) -> bool:
    return not isinstance(task.driver.bios, noop.FailMixin)


def _read_from_bmc(task: Any) -> dict[str, bios.Setting]:
    # The cache is empty if the node was never cleaned, and does not have what
    # was changed in the BMC since.
    try:
        task.driver.bios.cache_bios_settings(task)
        return _with_redfish_values(task, cached(task))
    except Exception as exc:
        raise exception.InstanceDeployFailure(
            f'The BIOS settings of the node cannot be read, and the deploy '
            f'has to know them before it changes any: {exc}'
        ) from exc


def _with_redfish_values(
    task: Any, cache: dict[str, bios.Setting]
) -> dict[str, bios.Setting]:
    """Add what Ironic does not cache: types, and which values are pending."""
    if not isinstance(task.driver.bios, redfish_bios.RedfishBIOS):
        return cache
    resource = redfish_utils.get_system(task.node).bios
    try:
        pending = resource.pending_attributes or {}
    except (AttributeError, sushy.exceptions.SushyError):
        pending = None  # Not every BMC reports pending settings.
    return cache | {
        name: dataclasses.replace(
            cache[name],
            value=None if value is None else str(value),
            typed_value=value,
            # Some BMCs list every setting as pending, changed or not.
            is_pending=None
            if pending is None
            else pending.get(name, value) != value,
        )
        for name, value in (resource.attributes or {}).items()
        if name in cache
    }


def _load(task: Any) -> bios.Changes:
    record = db.get_bios_changes(task.node.id)
    return record['settings'] if record else {}


def _store(task: Any, changes: bios.Changes) -> None:
    record = db.get_bios_changes(task.node.id) or {'version': _VERSION}
    db.put_bios_changes(task.node.id, {**record, 'settings': changes})
