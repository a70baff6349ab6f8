"""Upstream Nova's extra spec validation, with the same results in linear time.

The patterns of five of Nova's validators backtrack exponentially, and Nova's
lookup compiles more expressions than Python caches.
"""

import re
from typing import Any

from nova import exception
from nova.api.validation.extra_specs import validators

_CPUS = r'\^?\d+(?:-\d+|,\^?\d+)*'
_SLOW_CPUS = r'\d+((-\d+)?(,\^?\d+(-\d+)?)?)*'

#: Each slow pattern, and a linear one that matches the same texts.
LINEAR_PATTERNS = {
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
            (re.compile(validator.name_regex), validator)
            for validator in validators.VALIDATORS.values()
        ]
        self._namespaces = list(map(re.compile, validators.NAMESPACES))

    def refusal(self, key: str, value: str) -> str | None:
        """Return Nova's error for a spec at microversion 2.86, if any."""
        validator = self._find(key)
        if validator is None:
            namespace, colon, _ = key.partition(':')
            if colon and any(
                pattern.fullmatch(namespace) for pattern in self._namespaces
            ):
                return (
                    f"Validation failed; extra spec '{key}' does not appear "
                    f'to be a valid extra spec.'
                )
            return None
        if linear := LINEAR_PATTERNS.get(validator.value_regex):
            if linear.fullmatch(value):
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
        matching = (
            validator
            for pattern, validator in self._names
            if pattern.fullmatch(key)
        )
        return validators.VALIDATORS.get(key) or next(matching, None)
