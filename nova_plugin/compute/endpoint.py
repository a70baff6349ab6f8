"""The compute service's end of the RPC interface in ``rpcapi``."""

from collections.abc import Callable, Sequence
import time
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
        self,
        tags: device_tags.DeviceTags,
        devices: one_time_use.Devices,
        describe_services: Callable[[], list[dict[str, Any]]],
    ) -> None:
        self._tags = tags
        self._devices = devices
        self._describe_services = describe_services

    def list_services(self, context: Any) -> list[dict[str, Any]]:
        return self._describe_services()

    def read_clock(self, context: Any) -> float:
        """Return the time by which this host judges a deadline."""
        return time.time()

    @_refusable
    def set_device_tag(
        self,
        context: Any,
        instance_id: str,
        device_id: str,
        tag: str | None,
        deadline: float | None = None,
    ) -> str:
        rpcapi.check_deadline(deadline)
        return self._tags.set_tag(context, instance_id, device_id, tag).value

    @_refusable
    def list_otu_devices(self, context: Any) -> list[dict[str, Any]]:
        return self._devices.list()

    @_refusable
    def show_otu_device(self, context: Any, device: str) -> dict[str, Any]:
        return self._devices.show(device)

    @_refusable
    def clean_otu_device(
        self, context: Any, device: str, deadline: float | None = None
    ) -> dict[str, Any]:
        return self._devices.act_on_one(
            device, operations.Clean(context.user_id), deadline
        )

    @_refusable
    def release_otu_device(
        self,
        context: Any,
        device: str,
        reason: str,
        deadline: float | None = None,
    ) -> dict[str, Any]:
        return self._devices.act_on_one(
            device, operations.Release(context.user_id, reason), deadline
        )

    @_refusable
    def retire_otu_device(
        self, context: Any, device: str, reason: str, deadline: float
    ) -> dict[str, Any]:
        return self._devices.act_on_one(
            device, operations.Retire(context.user_id, reason), deadline
        )

    @_refusable
    def clean_new_otu_devices(
        self, context: Any, deadline: float
    ) -> Sequence[dict[str, Any]]:
        return self._devices.act_on_new(
            operations.Clean(context.user_id), deadline
        )

    @_refusable
    def release_new_otu_devices(
        self, context: Any, reason: str, deadline: float
    ) -> Sequence[dict[str, Any]]:
        return self._devices.act_on_new(
            operations.Release(context.user_id, reason), deadline
        )
