"""The client of the plugin's RPC interface to a compute host.

The interface has a namespace of its own on Nova's compute topic. Its versions:

* 1.1, in the first release: ``set_device_tag``, ``list_otu_devices``,
  ``show_otu_device``, ``clean_otu_device`` and ``release_otu_device``.
* 1.2: ``clean_new_otu_devices``, ``release_new_otu_devices`` and
  ``retire_otu_device``.
"""

import time
from typing import Any

from nova import exception
from nova import rpc
from nova.compute import rpcapi
import oslo_messaging

from outfitter import errors

NAMESPACE = 'outfitter'
VERSION = '1.2'
# The version of the last release, which a call asks for unless it needs more.
_BASE_VERSION = '1.1'


class HostUnsupported(exception.Invalid):
    """The host's compute service does not have the method that was called."""

    msg_fmt = 'This needs outfitter-nova-compute, which the host does not run.'


def check_deadline(deadline: float | None) -> None:
    """On a host, refuse a change for which the API has stopped waiting."""
    if deadline is not None and time.time() > deadline:
        raise exception.Invalid(
            'The compute host got to the request too late. Nothing was '
            'changed.',
            error_code=errors.Code.HOST_TIMEOUT.value,
        )


class Client:
    def __init__(self) -> None:
        target = oslo_messaging.Target(
            topic=rpcapi.RPC_TOPIC, namespace=NAMESPACE, version=_BASE_VERSION
        )
        self._router = rpc.ClientRouter(rpc.get_client(target))

    def set_device_tag(
        self, context: Any, instance: Any, device_id: str, tag: str | None
    ) -> None:
        self._call(
            context,
            {'server': instance.host},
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

    def retire_otu_device(
        self, context: Any, host: str, device: str, reason: str
    ) -> Any:
        target = {'server': host, 'version': '1.2'}
        try:
            return self._call(
                context,
                target,
                'retire_otu_device',
                device=device,
                reason=reason,
            )
        except HostUnsupported as exc:
            raise HostUnsupported(
                'This needs a version of outfitter-nova-compute that the host '
                'does not run.'
            ) from exc

    def clean_new_otu_devices(self, context: Any, host: str) -> Any:
        return self._call_for_new(context, host, 'clean_new_otu_devices')

    def release_new_otu_devices(
        self, context: Any, host: str, reason: str
    ) -> Any:
        return self._call_for_new(
            context, host, 'release_new_otu_devices', reason=reason
        )

    def _call_for_new(
        self, context: Any, host: str, method: str, **args: Any
    ) -> Any:
        target = {'server': host, 'version': '1.2'}
        try:
            return self._call(context, target, method, **args)
        except HostUnsupported as exc:
            raise HostUnsupported(
                'This needs a version of outfitter-nova-compute that the host '
                'does not run. If it runs an earlier one, name each device.'
            ) from exc

    def _call(
        self, context: Any, target: dict[str, Any], method: str, **args: Any
    ) -> Any:
        client = self._router.client(context).prepare(**target)
        try:
            return client.call(context, method, **args)
        except oslo_messaging.MessagingException as exc:
            # The error comes back as a RemoteError, or as a subclass of its
            # own type whose name has the suffix _Remote.
            error_name = getattr(exc, 'exc_type', type(exc).__name__)
            if not error_name.startswith('UnsupportedVersion'):
                raise
            raise HostUnsupported() from exc
