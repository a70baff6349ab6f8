"""The plugin's RPC interface to a compute host, in a namespace of its own."""

from typing import Any

from nova import exception
from nova import rpc
from nova.compute import rpcapi
import oslo_messaging

from nova_plugin.compute import device_tags
from nova_plugin.compute import one_time_use

_NAMESPACE = 'outfitter'
# 1.0: set_device_tag
# 1.1: list_, show_, clean_ and release_otu_device
_VERSION = '1.1'

_refusable = oslo_messaging.expected_exceptions(
    exception.Invalid, exception.NotFound
)


class StockHost(exception.Invalid):
    msg_fmt = 'This needs outfitter-nova-compute, which the host does not run.'


class Endpoint:
    target = oslo_messaging.Target(namespace=_NAMESPACE, version=_VERSION)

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
        return self._devices.clean(device, context.user_id)

    @_refusable
    def release_otu_device(
        self, context: Any, device: str, reason: str
    ) -> dict[str, Any]:
        return self._devices.release(device, context.user_id, reason)


class Client:
    def __init__(self) -> None:
        target = oslo_messaging.Target(
            topic=rpcapi.RPC_TOPIC, namespace=_NAMESPACE, version=_VERSION
        )
        self._router = rpc.ClientRouter(rpc.get_client(target))

    def set_device_tag(
        self, context: Any, instance: Any, device_id: str, tag: str | None
    ) -> None:
        self._call(
            context,
            {'server': instance.host, 'version': '1.0'},
            'set_device_tag',
            instance_id=instance.uuid,
            device_id=device_id,
            tag=tag,
        )

    def list_otu_devices(self, context: Any, host: str, timeout: float) -> Any:
        target = {'server': host, 'timeout': timeout, 'retry': 0}
        return self._call(context, target, 'list_otu_devices')

    def show_otu_device(
        self, context: Any, host: str, device: str, timeout: float
    ) -> Any:
        target = {'server': host, 'timeout': timeout}
        return self._call(context, target, 'show_otu_device', device=device)

    def clean_otu_device(self, context: Any, host: str, device: str) -> Any:
        return self._call(
            context, {'server': host}, 'clean_otu_device', device=device
        )

    def release_otu_device(
        self, context: Any, host: str, device: str, reason: str
    ) -> Any:
        return self._call(
            context,
            {'server': host},
            'release_otu_device',
            device=device,
            reason=reason,
        )

    def _call(
        self, context: Any, target: dict[str, Any], method: str, **args: Any
    ) -> Any:
        client = self._router.client(context).prepare(**target)
        try:
            return client.call(context, method, **args)
        except oslo_messaging.MessagingException as exc:
            kind = getattr(exc, 'exc_type', type(exc).__name__)
            if not kind.startswith('UnsupportedVersion'):
                raise
            raise StockHost() from exc
