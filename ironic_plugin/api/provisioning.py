"""A node's provision state: a deploy is never run without what it needs."""

from typing import Any

from ironic import api
from ironic.api.controllers.v1 import node as stock
from ironic.common import exception
from ironic.common import states
from ironic.conf import CONF

from ironic_plugin import aliases
from ironic_plugin import objects
from ironic_plugin import rules
from ironic_plugin.api import conductors

_DEPLOYS = (states.ACTIVE, states.DEPLOY, states.REBUILD)


class NodeStatesController(stock.NodeStatesController):
    def _do_provision_action(
        self,
        rpc_node: Any,
        target: str,
        configdrive: Any = None,
        clean_steps: Any = None,
        deploy_steps: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if target in _DEPLOYS:
            if deploy_steps:
                stock._check_deploy_steps(deploy_steps)
            _check_conductor(rpc_node, deploy_steps or [])
        super()._do_provision_action(
            rpc_node,
            target,
            configdrive,
            clean_steps,
            deploy_steps,
            *args,
            **kwargs,
        )


def _check_conductor(node: Any, user_steps: Any) -> None:
    own = node.traits.get_trait_names()
    requested = node.instance_info.get('traits')
    # Anything else that is in the list, the conductor refuses.
    traits = [x for x in own if isinstance(requested, list) and x in requested]
    found = aliases.resolve(
        traits, own, objects.templates_for(api.request.context, traits)
    )
    needs = rules.beyond_stock(found.templates, found.aliases, user_steps)
    if not needs:
        return
    obstacle = 'Ironic is pinned for an upgrade.'
    if not CONF.pin_release_version:
        try:
            conductors.ask(node, 'ping')
            return
        except conductors.NoHook as exc:
            obstacle = str(exc)
    raise exception.InvalidParameterValue(
        err=f'This deploy needs Outfitter, because {"; ".join(needs)}. '
        f'{obstacle}'
    )
