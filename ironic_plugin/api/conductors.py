"""Calling the hook in a node's own conductor."""

from collections.abc import Callable
from typing import Any

from ironic import api
from ironic.common import exception
from ironic.objects import base

_PLANNER = 'OutfitterPlanner'
# The version of Ironic's RPC interface that brought this call.
_RPC_VERSION = '1.31'


# Not a conflict, which Ironic's clients would take for a lock, and try again.
class NoHook(exception.Invalid):
    _msg_fmt = "The conductor of node %(node)s does not have Outfitter's hook."


def ask(node: Any, method: str, *args: object) -> Any:
    rpcapi = api.request.rpcapi
    caller = rpcapi._prepare_call(rpcapi.get_topic_for(node), _RPC_VERSION)
    try:
        return caller.call(
            api.request.context,
            'object_class_action_versions',
            objname=_PLANNER,
            objmethod=method,
            object_versions={_PLANNER: '1.0'},
            args=list(args),
            kwargs={},
        )
    except Exception as exc:
        if _lacks_hook(exc):
            raise NoHook(node=node.uuid) from exc
        raise


class Indirection:
    """Stock's way from an API with no database to any one conductor."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(base.IronicObject.indirection_api, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return method(*args, **kwargs)
            except Exception as exc:
                if _lacks_hook(exc):
                    raise exception.Invalid(
                        "A conductor does not have Outfitter's hook. An API "
                        'with no database of its own needs it in every one.'
                    ) from exc
                raise

        return call


def _lacks_hook(exc: Exception) -> bool:
    # Each transport has its own way to hand on the conductor's error.
    return 'Unsupported object type Outfitter' in str(exc)
