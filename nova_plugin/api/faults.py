"""Refusing a request with one of the API's stable error codes."""

from collections.abc import Callable, Mapping
from typing import Any

from nova import exception

from outfitter import errors

_ENVIRON_KEY = 'outfitter.error_code'


class Refusal(exception.ConvertedException):
    """A 4xx with its code's status, for a controller to raise.

    Nova makes its usual fault of this, and the router then adds the code.
    """

    def __init__(self, code: errors.Code, message: str) -> None:
        super().__init__(code.status, explanation=message)
        self.error_code = code

    def __call__(
        self, environ: dict[str, Any], start_response: Callable[..., Any]
    ) -> Any:
        environ[_ENVIRON_KEY] = self.error_code
        return super().__call__(environ, start_response)


def code_of(environ: Mapping[str, Any]) -> errors.Code | None:
    """Return the code of the Refusal that answered a request, if one did."""
    return environ.get(_ENVIRON_KEY)
