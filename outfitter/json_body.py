"""Reading a request's JSON, within limits that everything after it can bear.

Python's parser accepts more than JSON does, and more than a schema validator,
a message queue or a database can then handle.
"""

import json
import math
import re
from typing import Any

#: How deep lists and objects may be nested.
MAX_DEPTH = 32
#: How many digits an integer may have.
MAX_DIGITS = 32

_SURROGATE = re.compile('[\ud800-\udfff]')
_TOO_MANY_DIGITS = f'A number has more than {MAX_DIGITS} digits.'


class Malformed(ValueError):
    """The JSON is invalid, or is beyond the limits."""


def parse(body: bytes) -> Any:
    """Return the value of a request's body.

    :raises Malformed:
    """
    try:
        value = json.loads(body.decode(), parse_int=_parse_int)
    except RecursionError:
        raise _too_deep(MAX_DEPTH) from None
    except (UnicodeDecodeError, json.JSONDecodeError) as exc:
        raise Malformed(f'The body is not JSON in UTF-8: {exc}.') from None
    check(value)
    return value


def check(value: Any, max_depth: int = MAX_DEPTH) -> None:
    """Raise Malformed if a value that is already parsed is beyond a limit."""
    pending = [(value, 0)]
    while pending:
        item, depth = pending.pop()
        if isinstance(item, dict | list):
            if depth == max_depth:
                raise _too_deep(max_depth)
            parts = [*item, *item.values()] if isinstance(item, dict) else item
            pending.extend((part, depth + 1) for part in parts)
        elif isinstance(item, str) and (found := _SURROGATE.search(item)):
            raise Malformed(
                f'A string has {found[0]!a}, which is half of a surrogate '
                f'pair and not a character.'
            )
        elif isinstance(item, float) and not math.isfinite(item):
            raise Malformed(
                'A number is NaN, is infinite or is too large. JSON cannot '
                'hold it.'
            )
        elif isinstance(item, int) and abs(item) >= 10**MAX_DIGITS:
            raise Malformed(_TOO_MANY_DIGITS)


def _parse_int(text: str) -> int:
    if len(text.lstrip('-')) > MAX_DIGITS:
        raise Malformed(_TOO_MANY_DIGITS)
    return int(text)


def _too_deep(max_depth: int) -> Malformed:
    return Malformed(
        f'Lists and objects are nested more than {max_depth} deep.'
    )
