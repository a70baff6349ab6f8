"""The metadata application: ``use = egg:outfitter#metadata``."""

import posixpath
from typing import Any

from nova.api import wsgi
from nova.api.metadata import base
from nova.api.metadata import handler
from oslo_serialization import jsonutils
import webob.dec

from nova_plugin import upstream
from nova_plugin.device_tags import document


class MetadataRequestHandler(handler.MetadataRequestHandler):
    """Serves stock's metadata, with the ``devices`` list corrected."""

    def __init__(self) -> None:
        upstream.METADATA.check()
        super().__init__()

    @webob.dec.wsgify(RequestClass=wsgi.Request)
    def __call__(self, req: wsgi.Request) -> Any:
        response = req.get_response(super().__call__)
        if response.status_int == 200 and _is_meta_data(req.path_info):
            body = jsonutils.loads(response.body)
            if 'devices' in body:
                body['devices'] = document.without_placeholders(
                    body['devices']
                )
                response.body = jsonutils.dump_as_bytes(body)
        return response


def _is_meta_data(path: str) -> bool:
    parts = posixpath.normpath(path).strip('/').split('/')
    return parts[0] == 'openstack' and parts[2:3] == [base.MD_JSON_NAME]
