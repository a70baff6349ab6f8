"""Free-form JSON values, such as a step's arguments and a template's extra.

Ironic's tables can hold values that this plugin's API refuses: NaN, Infinity,
and nesting that is too deep for Python's recursive functions.
"""

from collections.abc import Mapping
import json
import math
from typing import Any

#: The deepest nesting that is read. Copying and masking recurse twice a level.
MAX_READABLE_DEPTH = 200

_OMITTED = '...'


def depth(value: Any) -> int:
    """Return how many lists and objects are nested within each other."""
    deepest = 0
    pending = [(value, 1)]
    while pending:
        item, level = pending.pop()
        if isinstance(item, Mapping | list):
            deepest = max(deepest, level)
            parts = item.values() if isinstance(item, Mapping) else item
            pending.extend((part, level + 1) for part in parts)
    return deepest


def truncated(value: Any, levels: int = MAX_READABLE_DEPTH) -> Any:
    """Return a copy without the part that is nested too deeply to be read."""
    if not isinstance(value, Mapping | list):
        return value
    if not levels:
        return _OMITTED
    if isinstance(value, list):
        return [truncated(item, levels - 1) for item in value]
    return {key: truncated(item, levels - 1) for key, item in value.items()}


def servable(value: Any) -> Any:
    """Return a copy that is valid JSON: NaN and Infinity become strings."""
    return _finite(truncated(value))


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def differ(first: Any, second: Any) -> bool:
    """Compare two values as JSON, in which 1 is not the same as true."""
    return json.dumps(first, sort_keys=True) != json.dumps(
        second, sort_keys=True
    )
