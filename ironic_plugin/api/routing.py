"""Refuses a malformed request before pecan reads it."""

from collections.abc import Container, Sequence
from typing import Any
from urllib import parse

from ironic import api
from ironic.api import method
import pecan
from pecan import rest

from ironic_plugin import compat
from ironic_plugin.api import errors
from ironic_plugin.api import limits
from outfitter import json_body
from outfitter.errors import Code

# The controllers get these arguments from the path.
_PATH_ARGUMENTS = ('node_ident', 'template_ident')


class CheckedController(rest.RestController):
    """Checks a request as it is routed, which is after authentication.

    Pecan parses the body before it calls a controller's method, and lets the
    errors of that parsing escape.
    """

    #: The most bytes of a body, where Ironic has no limit of its own.
    _max_body_size: int | None = 2**20

    @pecan.expose()
    def _route(self, args: Any, request: Any = None) -> Any:
        try:
            self._check_request(args)
        except errors.Refused as refusal:
            # Pecan goes on to parse the request for the method's arguments.
            api.request.body = b''
            api.request.content_type = None
            api.request.query_string = ''
            return _Refusal(refusal).answer, []
        return super()._route(args, request)

    def _check_request(self, segments: Sequence[str]) -> None:
        """Raise Refused if no method of the controller should be called.

        :param segments: The parts of the path below the controller.
        """
        # Pecan would pass any further segments to the method as arguments.
        if any(segments[1:]):
            raise errors.Refused(
                Code.RESOURCE_NOT_FOUND, 'No route has this path.'
            )
        if limits.CONTROL_CHARACTER.search(parse.unquote(api.request.path_qs)):
            raise errors.Refused(
                Code.REQUEST_INVALID, 'The URL has a control character.'
            )
        _check_parameters(api.request.GET)
        if self._max_body_size and not compat.limits_body_size():
            _check_size(self._max_body_size)
        if not api.request.body:
            return
        try:
            body = json_body.parse(api.request.body)
        except json_body.Malformed as exc:
            raise errors.Refused(Code.BODY_MALFORMED, str(exc)) from None
        if isinstance(body, dict):
            _check_parameters(body)
        # Pecan would decode the body by the header's charset, even a bad one.
        api.request.headers['Content-Type'] = 'application/json'


def _check_size(limit: int) -> None:
    if (api.request.content_length or len(api.request.body)) > limit:
        raise errors.Refused(
            Code.BODY_TOO_LARGE, f'The body has more than {limit} bytes.'
        )


def _check_parameters(names: Container[str]) -> None:
    """Check the names that pecan passes to a method as keyword arguments."""
    for name in _PATH_ARGUMENTS:
        if name in names:
            raise errors.Refused(
                Code.REQUEST_INVALID, f'{name} is not a parameter.'
            )


class _Refusal:
    """Answers with Ironic's usual fault, which ``pecan.abort`` does not."""

    def __init__(self, error: errors.Refused) -> None:
        self._error = error

    @method.expose()
    def answer(self, *path: str) -> None:
        raise self._error
