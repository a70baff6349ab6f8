"""The compute service's end of the RPC interface in ``rpcapi``."""

from collections.abc import Sequence
from typing import Any

from nova import exception
import oslo_messaging

from nova_plugin import rpcapi
from nova_plugin.compute import device_tags
from nova_plugin.compute import one_time_use
from nova_plugin.one_time_use.tracker import operations

_refusable = oslo_messaging.expected_exceptions(
    exception.Invalid, exception.NotFound
)


class Endpoint:
    target = oslo_messaging.Target(
        namespace=rpcapi.NAMESPACE, version=rpcapi.VERSION
    )

    def __init__(
        self, tags: device_tags.DeviceTags, devices: one_time_use.Devices
    ) -> None:
        self._tags = tags
        self._devices = devices

    @_refusable
    def set_device_tag(
        self, context: Any, instance_id: str, device_id: str, tag: str | None
    ) -> None:
        self._tags.set_tag(context, instance_id, device_id, tag)

    def list_otu_devices(self, context: Any) -> list[dict[str, Any]]:
        return self._devices.list()

    @_refusable
    def show_otu_device(self, context: Any, device: str) -> dict[str, Any]:
        return self._devices.show(device)

    @_refusable
    def clean_otu_device(self, context: Any, device: str) -> dict[str, Any]:
        return self._devices.act_on_one(
            device, operations.Clean(context.user_id)
        )

    @_refusable
    def release_otu_device(
        self, context: Any, device: str, reason: str
    ) -> dict[str, Any]:
        return self._devices.act_on_one(
            device, operations.Release(context.user_id, reason)
        )

    @_refusable
    def retire_otu_device(
        self, context: Any, device: str, reason: str
    ) -> dict[str, Any]:
        return self._devices.act_on_one(
            device, operations.Retire(context.user_id, reason)
        )

    @_refusable
    def clean_new_otu_devices(self, context: Any) -> Sequence[dict[str, Any]]:
        return self._devices.act_on_new(operations.Clean(context.user_id))

    @_refusable
    def release_new_otu_devices(
        self, context: Any, reason: str
    ) -> Sequence[dict[str, Any]]:
        return self._devices.act_on_new(
            operations.Release(context.user_id, reason)
        )
