"""The characters that Nova's schema allows in a tag, but its tables do not."""

from collections.abc import Iterable

from nova import exception


def check(tags: Iterable[str | None]) -> None:
    """Refuse what three-byte UTF-8 would fail on, deep in a later step."""
    for code in map(ord, ''.join(filter(None, tags))):
        if code > 0xFFFF or 0xD800 <= code <= 0xDFFF:
            raise exception.ValidationError(
                detail=f'Nova cannot store U+{code:X} in a tag.'
            )
