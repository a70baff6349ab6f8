"""Refusing a tag, in the API or on a compute host, with an error code.

A refusal is one of Nova's own exception classes, because only those keep their
type across RPC. Their keyword arguments cross too, and carry the code.
"""

import http
from typing import Any

from nova import exception
from oslo_log import log as logging

from outfitter import errors
from outfitter import terminal

LOG = logging.getLogger(__name__)

_CODE_KEY = 'error_code'
_CLASSES: dict[int, type[Exception]] = {
    # Each of Nova's own controllers answers this one with 400.
    http.HTTPStatus.BAD_REQUEST: exception.ValidationError,
    http.HTTPStatus.NOT_FOUND: exception.NotFound,
    http.HTTPStatus.CONFLICT: exception.Invalid,
}


def refusal(code: errors.Code, message: str) -> Exception:
    """Log a refusal, and return the exception to raise for it."""
    message = terminal.printable(message)
    LOG.debug('Refusing the request with %s: %s', code, message)
    kind = _CLASSES[code.status]
    if code is errors.Code.TAG_HELD:
        # Nova's controllers of attachments would turn another into a 500.
        kind = exception.ValidationError
    return kind(message, **{_CODE_KEY: code.value})


def code_of(error: Any) -> errors.Code | None:
    """Return the code in a Nova exception, if it has one that is known."""
    value = error.kwargs.get(_CODE_KEY)
    return next((code for code in errors.Code if code == value), None)
