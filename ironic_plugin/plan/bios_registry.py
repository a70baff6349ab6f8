"""Checking a step's BIOS settings against the node's attribute registry."""

from collections.abc import Iterable, Iterator, Mapping
import difflib
import re
from typing import Any

from ironic_plugin.plan import bios
from ironic_plugin.plan import steps
from ironic_plugin.plan.bios import Setting
from ironic_plugin.plan.steps import Step

#: A node's cached settings, by name.
Cache = Mapping[str, Setting]

_BOOLEANS = {'true': True, 'false': False}
# The values that YAML reads as each boolean, or that mean the same.
_LIKE_BOOLEAN = {
    True: ('on', 'yes', 'true', 'enabled', 'enable'),
    False: ('off', 'no', 'false', 'disabled', 'disable'),
}
_MAX_VALUES_SHOWN = 12


def with_typed_values(step: Step, cache: Cache) -> Step:
    """Return a step whose values have the types that the BMC takes.

    Ironic converts them only since 2026.1, and takes any text for false.
    """
    if not bios.settings_of(step):
        return step
    args = steps.args_of(step)
    settings = [
        {**given, 'value': _typed(given['value'], cache[given['name']])}
        if bios.is_well_formed(given) and given['name'] in cache
        else given
        for given in args['settings']
    ]
    return {**step, 'args': {**args, 'settings': settings}}


def problems(step: Step, cache: Cache) -> Iterator[str]:
    """Describe each setting that the BMC would refuse. Values are typed."""
    for name, value in _settings(step):
        if name in cache:
            if problem := _problem(name, value, cache[name]):
                yield f'BIOS setting {name} {problem}'
        elif _has_registry(cache):
            yield f'The node has no BIOS setting {name}.{_hint(name, cache)}'


def warnings(plan: Iterable[Step], cache: Cache) -> Iterator[str]:
    """Say which of a plan's settings nothing could be checked against."""
    names = {name for step in plan for name, _ in _settings(step)}
    if names and not _has_registry(cache):
        yield (
            f'Ironic has no BIOS registry for the node, so these settings are '
            f'unchecked: {steps.listed(names)}.'
        )
        for name in sorted(names - cache.keys()) if cache else ():
            hint = _hint(name, cache)
            yield f'Ironic has not seen the setting {name}.{hint}'
    elif untyped := [
        name for name in names & cache.keys() if not cache[name].attribute_type
    ]:
        yield (
            f"These settings are not in the node's BIOS registry, so their "
            f'values are unchecked: {steps.listed(untyped)}.'
        )


def _settings(step: Step) -> Iterator[tuple[str, Any]]:
    """Yield each name and value, also of a setting that is given twice."""
    if step['priority'] and bios.settings_of(step):
        for given in filter(bios.is_well_formed, step['args']['settings']):
            yield given['name'], given['value']


def _has_registry(cache: Cache) -> bool:
    return any(setting.attribute_type for setting in cache.values())


def _typed(value: Any, setting: Setting) -> Any:
    match setting.attribute_type, value:
        case 'Boolean', str():
            return _BOOLEANS.get(value.lower(), value)
        case 'Integer', str() if re.fullmatch('-?[0-9]{1,19}', value):
            return int(value)
        case 'Enumeration' | 'Password' | 'String', int() if not isinstance(
            value, bool
        ):
            return str(value)
    return value


def _problem(name: str, value: Any, setting: Setting) -> str | None:
    if setting.read_only:
        return 'is read-only.'
    kind = setting.attribute_type
    given = 'this value' if bios.is_secret(name, kind) else _shown(value)
    if kind == 'Enumeration' and setting.allowable_values:
        if value in setting.allowable_values:
            return None
        allowed = list(map(str, setting.allowable_values))
        more = ', ...' if len(allowed) > _MAX_VALUES_SHOWN else ''
        return (
            f'takes one of {", ".join(allowed[:_MAX_VALUES_SHOWN])}{more}, '
            f'and not {given}.{_hint(value, allowed)}'
        )
    if kind == 'Boolean' and not isinstance(value, bool):
        return f'takes true or false, and not {given}.'
    if kind == 'Integer':
        bounds = setting.lower_bound, setting.upper_bound
        if type(value) is not int or not _is_within(value, *bounds):
            return f'takes a whole number{_range(*bounds)}, and not {given}.'
    if kind in ('Password', 'String'):
        lengths = setting.min_length, setting.max_length
        # Null or an empty text clears a password, whatever its lengths.
        if kind == 'Password' and value in (None, ''):
            return None
        if not isinstance(value, str):
            return f'takes text, and not {given}.'
        if not _is_within(len(value), *lengths):
            return f'takes text with a length{_range(*lengths)}.'
    return None


def _is_within(number: int, lowest: int | None, highest: int | None) -> bool:
    return (lowest is None or lowest <= number) and (
        highest is None or number <= highest
    )


def _range(lowest: int | None, highest: int | None) -> str:
    if lowest is None:
        return '' if highest is None else f' of at most {highest}'
    if highest is None:
        return f' of at least {lowest}'
    return f' from {lowest} to {highest}'


def _shown(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else repr(value)[:80]


def _hint(given: Any, known: Iterable[str]) -> str:
    by_lower_case = {word.lower(): word for word in known}
    if isinstance(given, bool):
        close = [
            word for word in _LIKE_BOOLEAN[given] if word in by_lower_case
        ]
    else:
        close = difflib.get_close_matches(str(given).lower(), by_lower_case, 1)
    return f' Did you mean {by_lower_case[close[0]]}?' if close else ''
