"""Reporting a bad option."""

import re


def explain(error: Exception) -> str:
    """Return an error's text, without the ``repr`` that oslo.config adds."""
    return re.sub(r' from LocationInfo\(.*\) is', ' is', str(error))
