"""The metadata application: ``use = egg:outfitter#metadata``."""

import contextlib
import posixpath
from typing import Any

from nova import cache_utils
from nova import context as nova_context
from nova import exception
from nova import objects
from nova.api import wsgi
from nova.api.metadata import base
from nova.api.metadata import handler
import nova.conf
from oslo_serialization import jsonutils
import webob.dec

from nova_plugin import upstream
from nova_plugin.device_tags import listing

CONF = nova.conf.CONF

# Long enough to shield the database from a guest that asks in a loop.
_CACHE_SECONDS = 1


class MetadataRequestHandler(handler.MetadataRequestHandler):
    """Serves Nova's metadata, with a ``devices`` list that is current."""

    def __init__(self) -> None:
        upstream.METADATA.check()
        super().__init__()
        self._guest_lists = cache_utils.get_client(
            expiration_time=_CACHE_SECONDS
        )

    @webob.dec.wsgify(RequestClass=wsgi.Request)
    def __call__(self, req: wsgi.Request) -> Any:
        response = req.get_response(super().__call__)
        version = _version_of_meta_data(req.path_info)
        if response.status_int == 200 and version and response.body:
            body = jsonutils.loads(response.body)
            if 'devices' in body:
                guest_list = self._guest_list(body['uuid'])
                body['devices'] = guest_list.render(version, trusted=True)
                response.body = jsonutils.dump_as_bytes(body)
        return response

    def _guest_list(self, instance_id: str) -> listing.GuestList:
        # Two releases share the cache during an upgrade, so the key has to
        # change whenever the class does.
        key = f'outfitter-guest-list-1-{instance_id}'
        guest_list: listing.GuestList | None = self._guest_lists.get(key)
        if guest_list is None:
            guest_list = _load(instance_id)
            if CONF.api.metadata_cache_expiration > 0:
                self._guest_lists.set(key, guest_list)
        return guest_list


def _load(instance_id: str) -> listing.GuestList:
    context = nova_context.get_admin_context()
    if not CONF.api.local_metadata_per_cell:
        # If there is no mapping, Nova found the server in the local cell.
        with contextlib.suppress(exception.InstanceMappingNotFound):
            mapping = objects.InstanceMapping.get_by_instance_uuid(
                context, instance_id
            )
            nova_context.set_target_cell(context, mapping.cell_mapping)
    return listing.load_guest_list(context, instance_id)


def _version_of_meta_data(path: str) -> str | None:
    match posixpath.normpath(path).strip('/').split('/'):
        case ['openstack', version, base.MD_JSON_NAME, *_]:
            return version
    return None
