"""Hiding the secrets in a step's arguments, and in text that quotes them."""

from collections.abc import Iterable, Iterator, Mapping
import functools
import json
import re
from typing import Any

from oslo_utils import strutils

from ironic_plugin.plan import json_values

MASK = '******'

_SECRET = re.compile(
    'pass(word|wd|phrase|code)|pwd|pswd|secret|token|credential|private.?key'
    '|^content$|configdrive',
    re.IGNORECASE,
)
_USERINFO = re.compile(r'(://[^/\s:@]*:)[^/\s@]+@')

# Ironic's messages quote arguments as Python prints them, and may be cut off
# in the middle of a value.
_VALUE = (
    r"""(?P<value>'(?:[^'\\]|\\.)*+(?:'|\\?\Z)"""
    r"""|"(?:[^"\\]|\\.)*+(?:"|\\?\Z)|\d++)"""
)
_NAME = r"'(?P<name>[^'\n]{1,255}+)'"
_QUOTED_ARGUMENTS = [
    re.compile(f"'name': {_NAME}, 'value': {_VALUE}"),
    re.compile(f"'value': {_VALUE}, 'name': {_NAME}"),
    re.compile(f'{_NAME}: {_VALUE}'),
]
_STEP_FIELDS = ('clean_step', 'deploy_step', 'service_step', 'steps')
# A secret this short is also part of many words and numbers.
_SHORT_SECRET = 3

# The BIOS settings that a BMC's registry types as passwords. The whole process
# shares them, because a log record does not say which node it is about.
_password_names: set[str] = set()


def add_password_names(names: Iterable[str]) -> None:
    _password_names.update(names)


def is_secret_name(name: str) -> bool:
    """Say whether an argument or a BIOS setting of this name is a secret."""
    return name in _password_names or _looks_secret(name)


@functools.lru_cache(maxsize=4096)
def _looks_secret(name: str) -> bool:
    return bool(
        _SECRET.search(name) or strutils.mask_dict_password({name: None})[name]
    )


def masked(value: Any) -> Any:
    """Return a copy of a JSON value with its secrets masked.

    Unlike oslo's function, this knows that a BIOS setting's ``name`` says
    whether its ``value`` is a secret.
    """
    if isinstance(value, Mapping):
        is_secret_setting = is_secret_name(str(value.get('name')))
        return {
            key: MASK
            if is_secret_name(str(key))
            or (key == 'value' and is_secret_setting)
            else masked(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(masked, value))
    if isinstance(value, str):
        return _USERINFO.sub(
            rf'\1{MASK}@', strutils.mask_password(value, MASK)
        )
    return value


def servable(value: Any) -> Any:
    """Return a stored value as it may be shown: masked, and as valid JSON."""
    return masked(json_values.servable(value))


def maskable_values(fields: Mapping[str, Any]) -> list[Any]:
    """Return the values that :func:`masked_fields` would look at."""
    names = (*_STEP_FIELDS, 'driver_internal_info', 'last_error')
    return list(map(fields.get, names))


def masked_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a resource's fields that can hold or quote a step, masked."""
    found = {
        name: servable(fields[name])
        for name in _STEP_FIELDS
        if fields.get(name)
    }
    if info := fields.get('driver_internal_info'):
        # Ironic masks the top-level strings, and the agent needs some of them.
        found['driver_internal_info'] = {
            key: servable(value)
            if isinstance(value, Mapping | list)
            else value
            for key, value in info.items()
        }
    if error := fields.get('last_error'):
        found['last_error'] = masked_message(error)
    return found


def masked_message(message: str) -> str:
    """Mask the secrets that a message quotes together with their names."""
    for pattern in _QUOTED_ARGUMENTS:
        message = pattern.sub(_masked_match, message)
    return _USERINFO.sub(rf'\1{MASK}@', message)


def _masked_match(match: re.Match[str]) -> str:
    if not is_secret_name(match['name']):
        return match[0]
    before = match.string[match.start() : match.start('value')]
    after = match.string[match.end('value') : match.end()]
    return f'{before}{MASK!r}{after}'


def scrubbed(message: str, arguments: Any) -> str:
    """Mask a message, also where it quotes these arguments' secrets alone."""
    message = masked_message(message)
    secrets = set(leaves(arguments)) - set(leaves(masked(arguments)))
    spellings = {
        spelling
        for secret in filter(None, secrets)
        for spelling in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1])
    }
    for spelling in sorted(spellings, key=len, reverse=True):
        pattern = re.escape(spelling)
        if len(spelling) <= _SHORT_SECRET:
            pattern = rf'(?<!\w){pattern}(?!\w)'
        message = re.sub(pattern, MASK, message)
    return message


def leaves(value: Any) -> Iterator[str]:
    """Yield the text of each string and number in a JSON value."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
