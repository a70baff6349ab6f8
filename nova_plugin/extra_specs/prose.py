"""Nova's descriptions, freed from the markup of Nova's own manual."""

import re

_ROLE = re.compile(r':[\w.:-]+:`(?:([^`<]*?)\s*<[^`]*>|([^`]*))`')


def portable(text: str) -> str:
    """Return reStructuredText that needs no extension and no target."""
    return _ROLE.sub(lambda x: f'``{x[1] or x[2]}``', text)


def plain(text: str) -> str:
    return re.sub(r'``|\*\*', '', portable(text))
