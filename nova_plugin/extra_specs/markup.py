"""Removing the markup of Nova's manual from its extra specs' descriptions."""

import re

_ROLE = re.compile(r':[\w.:-]+:`(?:([^`<]*?)\s*<[^`]*>|([^`]*))`')


def without_roles(text: str) -> str:
    """Return reStructuredText that needs no extension and no link target."""
    return _ROLE.sub(lambda role: f'``{role[1] or role[2]}``', text)


def plain_text(text: str) -> str:
    return re.sub(r'``|\*\*', '', without_roles(text))
