"""The ``error_code`` of a refused request.

Ironic turns an exception into a fault deep inside its application, and wraps
that fault in more layers on the way out. So the code is kept in the request's
WSGI environment, and the middleware adds it to the finished response.
"""

from typing import Any

from ironic import api
from ironic.api import method
from ironic.common import exception

from ironic_plugin import compat
from ironic_plugin.plan import masking
from outfitter.errors import Code

#: The key of the WSGI environment that holds the request's code.
ENVIRON_KEY = 'outfitter.error_code'

# Ironic's RPC clients rebuild only Ironic's own exceptions, and JSON-RPC keeps
# only their class, message and status. So the class has to give the code.
_UPSTREAM_CODES = {
    exception.DeployTemplateAlreadyExists: Code.TEMPLATE_UUID_TAKEN,
    exception.DeployTemplateDuplicateName: Code.TEMPLATE_NAME_TAKEN,
    exception.DeployTemplateNotFound: Code.TEMPLATE_NOT_FOUND,
    exception.InstanceDeployFailure: Code.DEPLOY_REFUSED,
    exception.NodeNotFound: Code.NODE_NOT_FOUND,
    exception.NoValidHost: Code.CONDUCTOR_NOT_FOUND,
    **dict.fromkeys(compat.disallowed_step_errors(), Code.STEP_IMPOSSIBLE),
}

_upstream_format_exception = method.format_exception


class Refused(exception.IronicException):
    """A refusal that the API itself raises. It cannot be sent over RPC."""

    def __init__(self, error_code: Code, message: str) -> None:
        super().__init__(message, code=error_code.status)
        self.error_code = error_code


def install() -> None:
    method.format_exception = format_exception


def format_exception(excinfo: Any, debug: bool = False) -> Any:
    """Keep an exception's code and mask its message, as it becomes a fault."""
    error_class, error, traceback = excinfo
    api.request.environ[ENVIRON_KEY] = code_of(error)
    if isinstance(error, exception.Invalid):
        # Ironic's validators quote the request, and the fault is also logged.
        error = exception.Invalid(masking.masked_message(str(error)))
    return _upstream_format_exception((error_class, error, traceback), debug)


def code_of(error: BaseException) -> Code | None:
    """Return an exception's code, or None for its status's default code."""
    if isinstance(error, Refused):
        return error.error_code
    for error_class, code in _UPSTREAM_CODES.items():
        if isinstance(error, error_class) and error.code == code.status:
            return code
    return None
