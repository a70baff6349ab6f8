"""The metadata application: ``use = egg:outfitter#metadata``."""

import posixpath
from typing import Any, Self

from nova.api.metadata import base
from nova.api.metadata import handler
from oslo_serialization import jsonutils
import webob.exc

from nova_plugin import upstream
from nova_plugin.api import recent_reads
from nova_plugin.api import user_data
from nova_plugin.device_tags import listing


class MetadataRequestHandler(handler.MetadataRequestHandler):
    """Serves Nova's metadata, with current devices and lockable user data."""

    @classmethod
    def factory(cls, global_config: Any, **local_config: str) -> Self:
        # A deployment tool merges our "use" into upstream's section, and
        # Paste then passes that section's paste.app_factory as an option.
        return cls()

    def __init__(self) -> None:
        upstream.METADATA.check()
        super().__init__()
        self._reads = recent_reads.RecentReads(self._cache)

    def get_metadata_by_instance_id(
        self, instance_id: str, address: str | None
    ) -> Any:
        found = super().get_metadata_by_instance_id(instance_id, address)
        return found and _Metadata(found, self._reads)

    def get_metadata_by_remote_address(self, address: str | None) -> Any:
        found = super().get_metadata_by_remote_address(address)
        return found and _Metadata(found, self._reads)


class _Metadata:
    """Nova's metadata of one server, which may be from its cache."""

    def __init__(self, cached: Any, reads: recent_reads.RecentReads) -> None:
        self._cached = cached
        self._reads = reads

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cached, name)

    def lookup(self, path: str) -> Any:
        data = self._cached.lookup(path)
        # This holds for every spelling of the OpenStack and EC2 paths.
        if data is not None and data is self._cached.userdata_raw:
            if self._is_user_data_locked():
                raise webob.exc.HTTPForbidden(explanation=user_data.REFUSAL)
        elif version := _version_of_meta_data(path):
            body = jsonutils.loads(data)
            if 'devices' in body:
                guest_list = self._guest_list()
                body['devices'] = guest_list.render(version, trusted=True)
                return jsonutils.dump_as_bytes(body)
        return data

    def _is_user_data_locked(self) -> bool:
        is_locked, is_current = self._reads.get(
            'user-data-lock-1', self._cached.uuid, user_data.read_lock
        )
        if is_locked or is_current:
            return bool(is_locked)
        # Nova's cached copy may be more recent than the last read.
        return user_data.is_locked(self._cached.launch_metadata)

    def _guest_list(self) -> listing.GuestList:
        guest_list, _ = self._reads.get(
            'guest-list-2', self._cached.uuid, listing.load_guest_list
        )
        # With no database, this is what upstream Nova answers.
        return guest_list or listing.GuestList(
            device_metadata=self._cached.instance.device_metadata
        )


def _version_of_meta_data(path: str) -> str | None:
    match posixpath.normpath(path).split('/'):
        case ['', 'openstack', version, base.MD_JSON_NAME]:
            return version
    return None
