"""The plugin's RPC interface to a compute host, in a namespace of its own."""

from typing import Any

from nova import exception
from nova import rpc
from nova.compute import rpcapi
import oslo_messaging

from nova_plugin.compute import device_tags

_NAMESPACE = 'outfitter'
# 1.0: set_device_tag
_VERSION = '1.0'


class Endpoint:
    target = oslo_messaging.Target(namespace=_NAMESPACE, version=_VERSION)

    def __init__(self, tags: device_tags.DeviceTags) -> None:
        self._tags = tags

    @oslo_messaging.expected_exceptions(exception.Invalid, exception.NotFound)
    def set_device_tag(
        self, context: Any, instance_id: str, device_id: str, tag: str | None
    ) -> None:
        self._tags.set_tag(context, instance_id, device_id, tag)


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
            instance.host,
            'set_device_tag',
            instance_id=instance.uuid,
            device_id=device_id,
            tag=tag,
        )

    def _call(self, context: Any, host: str, method: str, **args: Any) -> Any:
        client = self._router.client(context).prepare(server=host)
        try:
            return client.call(context, method, **args)
        except oslo_messaging.MessagingException as exc:
            kind = getattr(exc, 'exc_type', type(exc).__name__)
            if not kind.startswith('UnsupportedVersion'):
                raise
            raise exception.Invalid(
                "This needs outfitter-nova-compute, which the server's host "
                'does not run.'
            ) from exc
