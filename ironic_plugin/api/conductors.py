"""Calls to the hook in a conductor."""

from collections.abc import Callable
import functools
from typing import Any

from ironic import api
from ironic.common import exception
from ironic.objects import base

from ironic_plugin.api import errors
from outfitter.errors import Code

_PLANNER = 'OutfitterPlanner'
_PLANNER_VERSIONS = {_PLANNER: '1.0'}
# The version of Ironic's RPC interface that added the call of a class method.
_RPC_VERSION = '1.31'


class NoHook(errors.Refused):
    """Its status is 400, as Ironic's clients treat 409 as a lock and retry."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.CONDUCTOR_NO_HOOK, message)


def ask(node: Any, method: str, *args: object) -> Any:
    """Call a method of ``OutfitterPlanner`` in the node's own conductor."""
    topic = api.request.rpcapi.get_topic_for(node)
    return Planner(topic, f'node {node.uuid}').call(method, *args)


class Planner:
    """``OutfitterPlanner`` in one conductor. Any thread may call it."""

    def __init__(self, topic: str, subject: str) -> None:
        """:param subject: What the conductor is called after, in an error."""
        client = api.request.rpcapi._prepare_call(topic, _RPC_VERSION)
        self._subject = subject
        self._send = functools.partial(
            client.call,
            api.request.context,
            'object_class_action_versions',
            objname=_PLANNER,
            object_versions=_PLANNER_VERSIONS,
            kwargs={},
        )

    def call(self, method: str, *args: object) -> Any:
        try:
            return self._send(objmethod=method, args=list(args))
        except Exception as exc:
            if _lacks_hook(exc, lambda: self._send(objmethod='ping', args=[])):
                raise NoHook(
                    f'The conductor of {self._subject} does not have '
                    f"Outfitter's hook."
                ) from exc
            raise


class Indirection:
    """Wraps the calls that an API with no database makes to any conductor."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        upstream = base.IronicObject.indirection_api
        method = getattr(upstream, name)

        def call(context: Any, *args: Any, **kwargs: Any) -> Any:
            ping = functools.partial(
                upstream.object_class_action_versions,
                *(context, _PLANNER, 'ping', _PLANNER_VERSIONS, [], {}),
            )
            try:
                return method(context, *args, **kwargs)
            except Exception as exc:
                if _lacks_hook(exc, ping):
                    raise NoHook(
                        "A conductor does not have Outfitter's hook. An API "
                        'with no database of its own needs it in every one.'
                    ) from exc
                raise

        return call


def _lacks_hook(error: Exception, ping: Callable[[], object]) -> bool:
    """Say whether a call failed because its object is not registered."""
    # oslo.messaging does not rebuild this exception, but keeps its message.
    if 'Unsupported object type Outfitter' in str(error):
        return True
    # JSON-RPC hides the cause of every error that is not Ironic's own. A ping
    # does no work, so it fails in that way only if there is no hook.
    if not _is_hidden_by_json_rpc(error):
        return False
    try:
        ping()
    except exception.IronicException as exc:
        return _is_hidden_by_json_rpc(exc)
    return False


def _is_hidden_by_json_rpc(error: Exception) -> bool:
    return type(error) is exception.IronicException
