"""Names made from tags, which no path, rule or command can misread.

As in ``/dev/disk/by-label``, an unsafe byte becomes ``\\xNN``. Two tags never
share a name.
"""

from __future__ import annotations

from collections.abc import Callable
import hashlib
import re
import unicodedata

NIC_PREFIX = 'tag-'

# udev names a file of its own for the link, with each backslash escaped.
_LINK_LIMIT = 228
_NIC_LIMIT = 127 - len(NIC_PREFIX)
# A leading dot, and the dash that would make it another disk's partition.
_MISLEADING = re.compile(r'\A\.|-(?=part[0-9]+\Z)')


def link(tag: str) -> str:
    """Return a tag's name in ``/dev/disk/by-tag`` and in udev's database."""
    return _name(
        tag, lambda x: len(x.encode()) + 3 * x.count('\\') <= _LINK_LIMIT
    )


def alternative(tag: str) -> str:
    """Return the alternative name of a NIC. It cannot be a kernel's name."""
    return NIC_PREFIX + _name(tag, lambda x: len(x.encode()) <= _NIC_LIMIT)


def _name(tag: str, fits: Callable[[str], bool]) -> str:
    misleading = {found.start() for found in _MISLEADING.finditer(tag)}
    parts = [
        x if _is_safe(x) and place not in misleading else _escaped(x)
        for place, x in enumerate(tag)
    ]
    if not fits(''.join(parts)):
        parts.append('#' + hashlib.sha256(_bytes(tag)).hexdigest()[:16])
        while not fits(''.join(parts)):
            del parts[-2]
    return ''.join(parts)


def _is_safe(character: str) -> bool:
    return character in '+-.@_' or unicodedata.category(character)[0] in 'LMN'


def _escaped(character: str) -> str:
    return ''.join(f'\\x{byte:02x}' for byte in _bytes(character))


def _bytes(text: str) -> bytes:
    return text.encode(errors='surrogatepass')
