"""The client of the plugin's RPC interface to a compute host.

The interface has a namespace of its own on Nova's compute topic. Its versions:

* 1.1, in the first release: ``set_device_tag``, ``list_otu_devices``,
  ``show_otu_device``, ``clean_otu_device`` and ``release_otu_device``.
* 1.2: ``read_clock``, ``list_services``, ``clean_new_otu_devices``,
  ``release_new_otu_devices`` and ``retire_otu_device``. Each method that
  changes something takes a ``deadline``, and ``set_device_tag`` returns when
  it takes effect.

A call can block for as long as the message queue is unreachable, whatever its
timeout. The API makes them all through ``nova_plugin.api.hosts``.
"""

import time
from typing import Any

import kombu.exceptions
from nova import exception
from nova import rpc
from nova.compute import rpcapi
import oslo_messaging

from outfitter import errors

NAMESPACE = 'outfitter'
VERSION = '1.2'
# The version of the last release, which a call asks for unless it needs more.
_BASE_VERSION = '1.1'
# No service listens on this topic.
_CHECK_TOPIC = 'outfitter-queue-check'
#: Enough to replace a stale connection, or to find a live node of a cluster.
SEND_RETRIES = 4

_TOO_OLD = (
    'This needs a version of outfitter-nova-compute that the host does not '
    'run.'
)
_NAME_EACH = f'{_TOO_OLD} If it runs an earlier one, name each device.'


class HostUnsupported(exception.Invalid):
    """The host's compute service does not have the method that was called."""

    msg_fmt = 'This needs outfitter-nova-compute, which the host does not run.'


class QueueUnreachable(Exception):
    """The message queue did not confirm a message. It may still have it."""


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

    def check_queue(self, context: Any) -> None:
        """Return once the message queue has confirmed a message for nobody."""
        client = self._router.client(context).prepare(
            topic=_CHECK_TOPIC, retry=SEND_RETRIES
        )
        client.cast(context, 'check_queue')

    def read_clock(self, context: Any, host: str, timeout: float) -> Any:
        """Return the host's time, or None if it does not take deadlines."""
        target = {'server': host, 'timeout': timeout, 'version': '1.2'}
        try:
            return self._call(context, target, 'read_clock')
        except HostUnsupported:
            return None

    def list_services(self, context: Any, host: str, timeout: float) -> Any:
        """Return the host's services, or None if its Outfitter is older."""
        target = {'server': host, 'timeout': timeout}
        try:
            return self._call(
                context, target | {'version': '1.2'}, 'list_services'
            )
        except HostUnsupported:
            pass
        # A host with no Outfitter has answered the same, but lacks this too.
        self._call(context, target, 'list_otu_devices')
        return None

    def set_device_tag(
        self,
        context: Any,
        host: str,
        deadline: float | None,
        instance_id: str,
        device_id: str,
        tag: str | None,
    ) -> Any:
        return self._change(
            context,
            host,
            deadline,
            'set_device_tag',
            instance_id=instance_id,
            device_id=device_id,
            tag=tag,
        )

    def list_otu_devices(self, context: Any, host: str, timeout: float) -> Any:
        target = {'server': host, 'timeout': timeout}
        return self._call(context, target, 'list_otu_devices')

    def show_otu_device(
        self, context: Any, host: str, timeout: float, device: str
    ) -> Any:
        target = {'server': host, 'timeout': timeout}
        return self._call(context, target, 'show_otu_device', device=device)

    def clean_otu_device(
        self, context: Any, host: str, deadline: float | None, device: str
    ) -> Any:
        return self._change(
            context, host, deadline, 'clean_otu_device', device=device
        )

    def release_otu_device(
        self,
        context: Any,
        host: str,
        deadline: float | None,
        device: str,
        reason: str,
    ) -> Any:
        return self._change(
            context,
            host,
            deadline,
            'release_otu_device',
            device=device,
            reason=reason,
        )

    def retire_otu_device(
        self,
        context: Any,
        host: str,
        deadline: float | None,
        device: str,
        reason: str,
    ) -> Any:
        if deadline is None:
            raise HostUnsupported(_TOO_OLD)
        return self._change(
            context,
            host,
            deadline,
            'retire_otu_device',
            device=device,
            reason=reason,
        )

    def clean_new_otu_devices(
        self, context: Any, host: str, deadline: float | None
    ) -> Any:
        if deadline is None:
            raise HostUnsupported(_NAME_EACH)
        return self._change(context, host, deadline, 'clean_new_otu_devices')

    def release_new_otu_devices(
        self, context: Any, host: str, deadline: float | None, reason: str
    ) -> Any:
        if deadline is None:
            raise HostUnsupported(_NAME_EACH)
        return self._change(
            context, host, deadline, 'release_new_otu_devices', reason=reason
        )

    def _change(
        self,
        context: Any,
        host: str,
        deadline: float | None,
        method: str,
        **args: Any,
    ) -> Any:
        if deadline is None:
            # An older host would act on a late message, so none is sent again.
            target = {'server': host, 'retry': 0}
            return self._call(context, target, method, **args)
        target = {'server': host, 'version': '1.2'}
        return self._call(context, target, method, deadline=deadline, **args)

    def _call(
        self, context: Any, target: dict[str, Any], method: str, **args: Any
    ) -> Any:
        client = self._router.client(context).prepare(
            **{'retry': SEND_RETRIES, **target}
        )
        return call(client, context, method, **args)


def call(client: Any, context: Any, method: str, **args: Any) -> Any:
    """Call a method in the plugin's namespace.

    :raises QueueUnreachable:
    :raises HostUnsupported:
    """
    try:
        return client.call(context, method, **args)
    except (
        oslo_messaging.MessageDeliveryFailure,
        # oslo.messaging lets these through when it opens a connection.
        kombu.exceptions.OperationalError,
        ConnectionError,
        TimeoutError,
    ) as exc:
        raise QueueUnreachable(str(exc)) from exc
    except oslo_messaging.MessagingException as exc:
        # The error comes back as a RemoteError, or as a subclass of its own
        # type whose name has the suffix _Remote.
        error_name = getattr(exc, 'exc_type', type(exc).__name__)
        if not error_name.startswith('UnsupportedVersion'):
            raise
        raise HostUnsupported() from exc
