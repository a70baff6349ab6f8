"""Hiding the secrets in a step's arguments."""

from collections.abc import Iterator, Mapping
import re
from typing import Any

from oslo_utils import strutils

MASK = '******'

_SECRET = re.compile(
    'pass(word|wd|phrase)|pwd|secret|token|credential|private.?key'
    '|^content$|configdrive',
    re.IGNORECASE,
)
_USERINFO = re.compile(r'(://[^/\s:@]*:)[^/\s@]+@')


def masked(value: Any) -> Any:
    """Unlike oslo's function, this looks into lists and BIOS settings."""
    if isinstance(value, Mapping):
        names_secret = bool(_SECRET.search(str(value.get('name'))))
        known = strutils.mask_dict_password(dict.fromkeys(value), MASK)
        return {
            key: MASK
            if known[key]
            or _SECRET.search(key)
            or (key == 'value' and names_secret)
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


def scrubbed(text: str, arguments: Any) -> str:
    """Mask a message, which may quote the secrets among some arguments."""
    secrets = set(_strings(arguments)) - set(_strings(masked(arguments)))
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return str(masked(text))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
