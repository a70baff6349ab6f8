"""Turning tags into names that are safe in paths, udev rules and commands.

As in ``/dev/disk/by-label``, an unsafe byte becomes ``\\xNN``. Two tags never
share a name.
"""

from __future__ import annotations

from collections.abc import Callable
import hashlib
import re
import unicodedata

NIC_PREFIX = 'tag-'

# udev keeps a file named after each link, with every backslash escaped again.
_LINK_LIMIT = 228
_NIC_LIMIT = 127 - len(NIC_PREFIX)
# A leading dot hides a link, and a final -partN looks like a partition.
_MISLEADING = re.compile(r'\A\.|-(?=part[0-9]+\Z)')


def link(tag: str) -> str:
    """Return a tag's name in ``/dev/disk/by-tag`` and in udev's database."""
    return _name(
        tag,
        lambda name: len(name.encode()) + 3 * name.count('\\') <= _LINK_LIMIT,
    )


def alternative(tag: str) -> str:
    """Return a NIC's alternative name, which no kernel name can equal."""
    return NIC_PREFIX + _name(
        tag, lambda name: len(name.encode()) <= _NIC_LIMIT
    )


def _name(tag: str, fits: Callable[[str], bool]) -> str:
    misleading = {found.start() for found in _MISLEADING.finditer(tag)}
    parts = [
        character
        if _is_safe(character) and index not in misleading
        else _escaped(character)
        for index, character in enumerate(tag)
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
