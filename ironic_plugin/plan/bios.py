"""The BIOS settings that deploys have changed, and putting them back.

Cleaning does not reset the BIOS, so without this one instance's settings
would stay for the next instance.
"""

from collections.abc import Mapping, Sequence
import contextlib
import dataclasses
from typing import Any

from ironic_plugin.plan import masking
from ironic_plugin.plan import steps
from ironic_plugin.plan.steps import Step

#: A deploy has set the value, and has succeeded.
APPLIED = 'applied'
#: A deploy failed. The BMC may have the value, or apply it at the next boot.
UNCERTAIN = 'uncertain'
#: What the running deploy is doing to the setting.
APPLYING, RESETTING, RESTORING = 'applying', 'resetting', 'restoring'

#: For each setting's name: its ``original`` value, the ``values`` that deploys
#: may have left in it, and its ``state``. ``untyped`` marks an original that
#: was read as text, and that may really be a number or a boolean.
Changes = Mapping[str, Mapping[str, Any]]

_BOOLEANS = {'true': '1', 'false': '0'}
_TYPES = {'Boolean': bool, 'Integer': int}
_NEVER_SECRET = ('Boolean', 'Enumeration', 'Integer')


@dataclasses.dataclass(frozen=True)
class Setting:
    """A setting as Ironic caches it: as text, whatever its type."""

    value: str | None
    #: From the BMC's registry, which Ironic does not have for every node.
    attribute_type: str | None = None
    read_only: bool | None = None
    allowable_values: Sequence[str] | None = None
    lower_bound: int | None = None
    upper_bound: int | None = None
    min_length: int | None = None
    max_length: int | None = None
    #: The value in the BMC's own type. Only Redfish reports it.
    typed_value: Any = None
    #: Whether the value changes at the next boot. Only Redfish reports it.
    is_pending: bool | None = None


def is_secret(name: str, attribute_type: str | None) -> bool:
    return attribute_type == 'Password' or (
        masking.is_secret_name(name) and attribute_type not in _NEVER_SECRET
    )


def is_well_formed(setting: Any) -> bool:
    """Recognize an item of a step's settings that has a name and a value."""
    return (
        isinstance(setting, Mapping)
        and isinstance(setting.get('name'), str)
        and bool(setting['name'].strip())
        and 'value' in setting
    )


def settings_of(step: Step) -> dict[str, Any]:
    """Return the values that a step sets, by name."""
    # rules.impossible() refuses a malformed list, so it is ignored here.
    settings = steps.args_of(step).get('settings')
    if steps.name_of(step) != steps.BIOS or not isinstance(settings, list):
        return {}
    return {
        str(setting.get('name')): setting.get('value')
        for setting in settings
        if isinstance(setting, Mapping)
    }


def is_changed_by(plan: Sequence[Step]) -> bool:
    return _resets(plan) or any(map(settings_of, plan))


def to_restore(
    changes: Changes, current: Mapping[str, Setting], plan: Sequence[Step]
) -> dict[str, Any]:
    """Return the original values that a plan does not set or reset itself."""
    skipped = not_restored(changes, current, plan)
    return {
        name: changes[name]['original']
        for name in sorted(changes.keys() - skipped.keys())
    }


def not_restored(
    changes: Changes, current: Mapping[str, Setting], plan: Sequence[Step]
) -> dict[str, str]:
    """Return why each changed setting that is not put back is skipped."""
    outstanding, requested = _outstanding(changes, current), _requested(plan)
    resets = _resets(plan)
    reasons = {}
    for name, change in changes.items():
        if name not in outstanding:
            reasons[name] = 'it no longer has a value that a deploy gave it'
        elif resets:
            reasons[name] = 'the plan resets the BIOS'
        elif name in requested:
            reasons[name] = 'the plan sets it'
        elif change.get('untyped'):
            reasons[name] = 'the type of its original value is unknown'
        elif name in current and current[name].read_only:
            # It may become writable again once another setting is put back.
            reasons[name] = 'it is read-only'
    return reasons


def at_start(
    changes: Changes,
    current: Mapping[str, Setting],
    plan: Sequence[Step],
    restored: Mapping[str, Any],
) -> Changes:
    """Return the recorded changes, plus those that a deploy is about to make.

    :param plan: The deploy's steps, without the one that puts settings back.
    :param restored: The settings that the deploy puts back.
    """
    updated = _outstanding(changes, current)
    for name in restored:
        updated[name] = {**updated[name], 'state': RESTORING}
    requested, resets = _requested(plan), _resets(plan)
    for name in {*requested, *(current if resets else ())}:
        values = requested.get(name, [])
        change = updated.get(name) or _first_change(name, current.get(name))
        if change is None:
            continue
        updated[name] = {
            **change,
            'values': [*change['values'], *values],
            'state': RESETTING if resets else APPLYING,
        }
    return updated


def at_end(
    changes: Changes, current: Mapping[str, Setting], succeeded: bool
) -> Changes:
    """Return the changes that are left to put back once a deploy has ended."""
    remaining = {}
    for name, change in changes.items():
        state, values = change['state'], change['values']
        if state == RESTORING and succeeded:
            continue
        if state in (APPLYING, RESETTING) and succeeded and values:
            change = _typed_like(change, values[-1])
        if state == RESETTING and name in current:
            # Only the BMC knows a setting's factory value.
            values = [*values, current[name].value]
        if state in (APPLYING, RESETTING, RESTORING):
            state = APPLIED if succeeded else UNCERTAIN
            values = values[-1:] if succeeded else _distinct(values)
        if not all(_same(value, change['original']) for value in values):
            remaining[name] = {**change, 'state': state, 'values': values}
    return remaining


def without_those_set_by(changes: Changes, step: Step) -> Changes:
    """Return the changes that a clean or service step has not superseded."""
    if _resets([step]):
        return {}
    named = settings_of(step)
    return {name: changes[name] for name in changes if name not in named}


def _outstanding(
    changes: Changes, current: Mapping[str, Setting]
) -> dict[str, Mapping[str, Any]]:
    """Return the changes whose settings only deploys have set since."""
    if not current:
        # An empty cache does not show that anybody changed a setting.
        return dict(changes)
    outstanding = {}
    for name in changes.keys() & current.keys():
        change = changes[name]
        expected = list(change['values'])
        if change['state'] != APPLIED:
            if current[name].is_pending is False and _same(
                current[name].value, change['original']
            ):
                continue
            # The new value may be pending in the BMC. If it is not, Ironic
            # finds nothing to apply, and since 2026.1 skips the reboot.
            expected.append(change['original'])
        if any(_same(current[name].value, value) for value in expected):
            outstanding[name] = change
    return outstanding


def _first_change(name: str, setting: Setting | None) -> dict[str, Any] | None:
    """Start a setting's record, unless its value could not be put back."""
    if setting is None or setting.value is None or setting.read_only:
        return None
    # A BMC never returns a real password, so one cannot be put back. A setting
    # that is only named like one, such as PasswordStatus, has a real value.
    if setting.attribute_type == 'Password' or (
        is_secret(name, setting.attribute_type)
        and not setting.value.strip('*')
    ):
        return None
    if setting.typed_value is not None:
        return {'original': setting.typed_value, 'values': []}
    kind = _TYPES.get(setting.attribute_type or '', str)
    change = {'original': converted(setting.value, kind), 'values': []}
    if not setting.attribute_type and _is_number(comparable(setting.value)):
        change['untyped'] = True
    return change


def _typed_like(change: Mapping[str, Any], accepted: Any) -> Mapping[str, Any]:
    """Give an untyped original the type of a value that the BMC accepted."""
    typed = dict(change)
    if typed.pop('untyped', False):
        typed['original'] = converted(change['original'], type(accepted))
    return typed


def converted(cached: str, kind: type) -> Any:
    text = comparable(cached)
    if kind is bool and text in _BOOLEANS.values():
        return text == _BOOLEANS['true']
    return int(text) if kind is int and _is_number(text) else cached


def _is_number(text: str) -> bool:
    return text.removeprefix('-').isdecimal()


def _requested(plan: Sequence[Step]) -> dict[str, list[Any]]:
    requested: dict[str, list[Any]] = {}
    for step in plan:
        for name, value in settings_of(step).items():
            requested.setdefault(name, []).append(value)
    return requested


def _resets(plan: Sequence[Step]) -> bool:
    return steps.BIOS_RESET in map(steps.name_of, plan)


def _distinct(values: Sequence[Any]) -> list[Any]:
    return list({comparable(value): value for value in values}.values())


def _same(first: Any, second: Any) -> bool:
    return comparable(first) == comparable(second)


def comparable(value: Any) -> str:
    """Return one text for all of the ways to write a setting's value."""
    # Depending on the database, the cache has true as "1" or as "true".
    text = str(value)
    with contextlib.suppress(ValueError):
        return str(int(text))
    return _BOOLEANS.get(text.lower(), text)
