"""The client of the plugin's RPC interface to a scheduler.

The interface has a namespace of its own on Nova's scheduler topic. Its version
1.0 has ``explain`` and ``count_capacity``, and neither changes anything.
"""

from typing import Any

from nova import rpc
import nova.conf
from nova.objects import base
from nova.scheduler import rpcapi as nova_rpcapi
import oslo_messaging

from nova_plugin import rpcapi

CONF = nova.conf.CONF

NAMESPACE = rpcapi.NAMESPACE
VERSION = '1.0'


class Client:
    def __init__(self) -> None:
        target = oslo_messaging.Target(
            topic=nova_rpcapi.RPC_TOPIC, namespace=NAMESPACE, version=VERSION
        )
        self._client = rpc.get_client(
            target, serializer=base.NovaObjectSerializer()
        )

    def explain(self, context: Any, request_spec: Any) -> Any:
        return self._call(context, 'explain', request_spec)

    def count_capacity(self, context: Any, request_spec: Any) -> Any:
        return self._call(context, 'count_capacity', request_spec)

    def _call(self, context: Any, method: str, request_spec: Any) -> Any:
        # The time limits are those of Nova's own select_destinations.
        client = self._client.prepare(
            call_monitor_timeout=CONF.rpc_response_timeout,
            timeout=CONF.long_rpc_timeout,
            retry=rpcapi.SEND_RETRIES,
        )
        return rpcapi.call(client, context, method, request_spec=request_spec)
