"""The verdict of stock's validators, in a time that no value can stretch.

Five of their patterns backtrack exponentially, and stock's lookup compiles
more expressions than Python caches.
"""

import re
from typing import Any

from nova import exception
from nova.api.validation.extra_specs import validators

_CPUS = r'\^?\d+(?:-\d+|,\^?\d+)*'
_SLOW_CPUS = r'\d+((-\d+)?(,\^?\d+(-\d+)?)?)*'

#: Each slow pattern, and a linear one that matches the same texts.
EQUIVALENTS = {
    rf'\^?{_SLOW_CPUS}': re.compile(_CPUS),
    rf'(\^)?{_SLOW_CPUS}': re.compile(_CPUS),
    r'([a-zA-Z0-9_]+(,)?)+': re.compile(r'\w+(?:,\w+)*,?', re.ASCII),
    r'[^:]+:\d+(?:\s*,\s*[^:]+:\d+)*': re.compile(
        r'[^:]+:\d+(?:\s*,[^:]+:\d+)*'
    ),
}


class Validators:
    def __init__(self) -> None:
        self._names = [
            (re.compile(x.name_regex), x)
            for x in validators.VALIDATORS.values()
        ]
        self._namespaces = [re.compile(x) for x in validators.NAMESPACES]

    def refusal(self, key: str, value: str) -> str | None:
        """Return what stock says of an extra spec from 2.86, if it refuses."""
        validator = self._find(key)
        if validator is None:
            space, colon, _ = key.partition(':')
            if colon and any(x.fullmatch(space) for x in self._namespaces):
                return (
                    f"Validation failed; extra spec '{key}' does not appear "
                    f'to be a valid extra spec.'
                )
            return None
        if quick := EQUIVALENTS.get(validator.value_regex):
            if quick.fullmatch(value):
                return None
            return (
                f"Validation failed; '{value}' is not of the format "
                f"'{validator.value_regex}'."
            )
        try:
            validator.validate(key, value)
        except exception.ValidationError as exc:
            return str(exc.format_message())
        return None

    def _find(self, key: str) -> Any:
        matching = (y for x, y in self._names if x.fullmatch(key))
        return validators.VALIDATORS.get(key) or next(matching, None)
