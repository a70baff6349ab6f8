"""Calling the hook in a node's own conductor."""

from typing import Any

from ironic import api
from ironic.common import exception

_PLANNER = 'OutfitterPlanner'
# The version of Ironic's RPC interface that brought this call.
_RPC_VERSION = '1.31'


class NoHook(exception.Conflict):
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
        # Each transport has its own way to hand on the conductor's error.
        if f'Unsupported object type {_PLANNER}' in str(exc):
            raise NoHook(node=node.uuid) from exc
        raise
