"""``/v1/deploy-plans``: the steps that a node would run, or last ran."""

from typing import Any

from ironic.api import method
from ironic.api.controllers.v1 import utils
from ironic.common import args
from ironic.common import exception
from pecan import rest

from ironic_plugin.api import conductors
from ironic_plugin.api import policies
from ironic_plugin.api import versions
from outfitter import microversion

_SINCE = microversion.Version(1, 4)
# A node can have no more.
_MAX_TRAITS = 50


class PlansController(rest.RestController):
    @method.expose()
    @args.validate(
        node_ident=args.uuid_or_name,
        traits=args.string,
        template=args.uuid_or_name,
        last=args.boolean,
    )
    def get_one(
        self,
        node_ident: str,
        traits: str | None = None,
        template: str | None = None,
        last: bool | None = None,
    ) -> dict[str, Any]:
        versions.negotiate(_SINCE)
        node = utils.check_node_policy_and_retrieve(
            policies.SHOW_PLAN, node_ident
        )
        if (traits is not None) + bool(template) + bool(last) > 1:
            raise exception.InvalidParameterValue(
                err='Give at most one of traits, template and last.'
            )
        if last:
            plan = conductors.ask(node, 'latest', node.uuid)
            if plan is None:
                raise exception.NotFound(
                    f'No deploy of node {node_ident} has been recorded.'
                )
        elif template:
            name = utils.get_rpc_deploy_template(template).name
            plan = conductors.ask(node, 'trial', node.uuid, name)
        else:
            plan = conductors.ask(node, 'preview', node.uuid, _split(traits))
        return {'node': node.uuid, **plan}


def _split(traits: str | None) -> list[str] | None:
    if traits is None:
        return None
    found = sorted(set(filter(None, traits.split(','))))
    if len(found) > _MAX_TRAITS:
        raise exception.InvalidParameterValue(
            err=f'Give at most {_MAX_TRAITS} traits.'
        )
    return found
