"""WSGI resources that refuse what Nova's parsing would answer with a 500."""

import re
from typing import Any

from nova.api.openstack import wsgi
import webob.dec

from nova_plugin.api import faults
from outfitter import errors
from outfitter import json_body

_CONTROL_CHARACTER = re.compile(r'[\x00-\x1f\x7f-\x9f]')
_METHODS_WITH_BODY = ('POST', 'PUT')


class BodyCheckingResource(wsgi.Resource):
    """The resource of a route of Nova's whose body the plugin validates."""

    def get_body(self, request: wsgi.Request) -> tuple[str | None, bytes]:
        # Nova calls this once it has accepted the microversion. It logs the
        # body before it parses it, and fails there on anything but UTF-8.
        content_type, body = super().get_body(request)
        if request.method not in _METHODS_WITH_BODY:
            return content_type, b''
        try:
            if body:
                json_body.parse(body)
        except json_body.Malformed as exc:
            refusal = faults.Refusal(errors.Code.BODY_MALFORMED, str(exc))
            raise wsgi.Fault(refusal) from None
        return content_type, body


class Resource(BodyCheckingResource):
    """The resource of one of the plugin's own routes."""

    @webob.dec.wsgify(RequestClass=wsgi.Request)
    def __call__(self, req: wsgi.Request) -> Any:
        try:
            _check_url(req)
        except faults.Refusal as refusal:
            return wsgi.Fault(refusal)
        return super().__call__


def _check_url(req: wsgi.Request) -> None:
    try:
        parts = [req.path_info, *req.GET.keys(), *req.GET.values()]
    except UnicodeDecodeError:
        raise faults.Refusal(
            errors.Code.REQUEST_INVALID, 'The URL is not in UTF-8.'
        ) from None
    if found := _CONTROL_CHARACTER.search(''.join(parts)):
        raise faults.Refusal(
            errors.Code.REQUEST_INVALID,
            f'The URL has the control character {found[0]!a}.',
        )
