"""The extra specs that are known, from Nova's own definitions."""

from collections.abc import Iterable, Mapping
import difflib
import re
from typing import Any

from nova import exception

from nova_plugin.extra_specs import checks

_STOCK_PREFIX = 'Validation failed; '


class Registry:
    def __init__(self, definitions: Mapping[str, Any]) -> None:
        """Take Nova's ExtraSpecValidator objects, by name."""
        self._definitions = definitions

    def examine(self, key: str, value: str) -> checks.Finding | None:
        definition = self._find(key)
        if definition is None:
            return checks.Finding(
                checks.Kind.UNKNOWN_KEY,
                key,
                'this is not a known extra spec.',
                _nearest(key, self._definitions),
            )
        try:
            definition.validate(key, value)
        except exception.ValidationError as exc:
            return checks.Finding(
                checks.Kind.BAD_VALUE,
                key,
                exc.format_message().removeprefix(_STOCK_PREFIX),
                _nearest(value, map(str, definition.value.get('enum', ()))),
            )
        return None

    def _find(self, key: str) -> Any:
        # An exact name outranks a pattern that would match it too.
        exact = self._definitions.get(key)
        if exact is not None and not exact.parameters:
            return exact
        for definition in self._definitions.values():
            if re.fullmatch(definition.name_regex, key):
                return definition
        return None


def _nearest(text: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(text.casefold(), by_folded, 1, 0.8)
    return by_folded[matches[0]] if matches else None
