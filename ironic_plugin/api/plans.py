"""``/v1/deploy-plans``: the steps that a node would run, or last ran."""

from typing import Any

from ironic.api import method
from ironic.api.controllers.v1 import utils
from ironic.common import args

from ironic_plugin.api import conductors
from ironic_plugin.api import errors
from ironic_plugin.api import limits
from ironic_plugin.api import policies
from ironic_plugin.api import step_masking
from ironic_plugin.api import versions
from outfitter import microversion
from outfitter.errors import Code

PATH = 'deploy-plans'

# This version adds adopted, and the warnings of a template's trial.
_ADDITIONS_SINCE = microversion.Version(1, 5)
# Ironic's limit on the traits of a node.
_MAX_TRAITS = 50


class PlansController(versions.VersionedController):
    _since = microversion.Version(1, 4)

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
        node = utils.check_node_policy_and_retrieve(
            policies.SHOW_PLAN, node_ident
        )
        if (traits is not None) + bool(template) + bool(last) > 1:
            raise errors.Refused(
                Code.REQUEST_INVALID,
                'Give at most one of traits, template and last.',
            )
        if last:
            plan = conductors.ask(node, 'latest', node.uuid)
            if plan is None:
                raise errors.Refused(
                    Code.DEPLOY_NOT_FOUND,
                    f'No deploy of node {node_ident} has been recorded.',
                )
            # The conductor of an earlier release does not send this.
            adopted = plan.pop('adopted', False)
            if versions.requested() >= _ADDITIONS_SINCE:
                plan['adopted'] = adopted
        elif template:
            name = utils.get_rpc_deploy_template(template).name
            plan = conductors.ask(node, 'trial', node.uuid, name)
            # The conductor of an earlier release does not send these.
            warnings = plan.pop('warnings', [])
            if versions.requested() >= _ADDITIONS_SINCE:
                plan['warnings'] = warnings
        else:
            plan = conductors.ask(
                node, 'preview', node.uuid, _parse_traits(traits)
            )
        # The conductor knows the password names of only some nodes.
        for step in plan['steps']:
            step['args'] = step_masking.masked_args(step)
        return {'node': node.uuid, **plan}


def _parse_traits(traits: str | None) -> list[str] | None:
    if traits is None:
        return None
    found = sorted(set(filter(None, traits.split(','))))
    if len(found) > _MAX_TRAITS:
        raise errors.Refused(
            Code.REQUEST_INVALID, f'Give at most {_MAX_TRAITS} traits.'
        )
    for trait in found:
        limits.check_name('The trait', trait)
    return found
