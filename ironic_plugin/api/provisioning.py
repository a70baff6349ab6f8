"""``PUT /v1/nodes/{node}/states/provision``: checks before a deploy starts."""

from collections.abc import Sequence
from typing import Any

from ironic import api
from ironic.api.controllers.v1 import node as node_api
from ironic.common import exception
from ironic.common import states
from ironic.conf import CONF
from oslo_log import log as logging

from ironic_plugin import objects
from ironic_plugin.api import conductors
from ironic_plugin.api import errors
from ironic_plugin.api import limits
from ironic_plugin.api import routing
from ironic_plugin.api import step_policies
from ironic_plugin.plan import aliases
from ironic_plugin.plan import masking
from ironic_plugin.plan import raid
from ironic_plugin.plan import rules
from ironic_plugin.plan import steps
from ironic_plugin.plan import unmasking
from ironic_plugin.redaction import passwords
from outfitter.errors import Code

LOG = logging.getLogger(__name__)

_DEPLOY_TARGETS = (states.ACTIVE, states.DEPLOY, states.REBUILD)
# Pecan parses a body of these types as JSON. This route also accepts a form.
_JSON_TYPES = ('application/json', 'application/javascript')


class NodeStatesController(
    routing.CheckedController, node_api.NodeStatesController
):
    # This body can have a config drive.
    _max_body_size = None

    def _check_request(self, segments: Sequence[str]) -> None:
        # The controller's other routes, such as power, are left to upstream.
        is_provision = bool(segments) and segments[0] == 'provision'
        if is_provision and api.request.content_type in _JSON_TYPES:
            super()._check_request(segments)

    def _do_provision_action(
        self,
        rpc_node: Any,
        target: str,
        configdrive: Any = None,
        clean_steps: Any = None,
        deploy_steps: Any = None,
        rescue_password: str | None = None,
        disable_ramdisk: bool | None = None,
        service_steps: Any = None,
    ) -> None:
        # A user may have copied the steps from a plan or from BIOS settings.
        if unmasking.has_mask([clean_steps, deploy_steps, service_steps]):
            raise errors.Refused(
                Code.SECRET_MASKED,
                f'A step has {masking.MASK}, which is how a secret is shown. '
                f'Give the secret itself.',
            )
        if target in _DEPLOY_TARGETS:
            if deploy_steps:
                _validate(rpc_node, deploy_steps)
                _authorize(rpc_node, deploy_steps)
            _check_conductor(rpc_node, deploy_steps or [])
        super()._do_provision_action(
            rpc_node,
            target,
            configdrive,
            clean_steps,
            deploy_steps,
            rescue_password,
            disable_ramdisk,
            service_steps,
        )


def _validate(node: Any, user_steps: Any) -> None:
    try:
        node_api._check_deploy_steps(user_steps)
    except exception.InvalidParameterValue as exc:
        # Upstream's message quotes the whole step.
        passwords.load_for_node(node.uuid, user_steps)
        raise errors.Refused(
            Code.REQUEST_INVALID, masking.scrubbed(str(exc), user_steps)
        ) from None
    limits.check_priorities(user_steps)
    limits.check_steps(user_steps)


def _authorize(node: Any, user_steps: Any) -> None:
    """Check the policy of the steps that will run, not only those written."""
    is_redfish = raid.may_be_redfish(node.raid_interface)
    running = [
        step
        for written in user_steps
        for step in raid.expanded(steps.plain(written), is_redfish)
    ]
    step_policies.validate_user_steps_policy(
        api.request.context, running, node=node
    )


def _check_conductor(node: Any, user_steps: Any) -> None:
    """Refuse a deploy that needs the hook, if the hook would not plan it."""
    node_traits = node.traits.get_trait_names()
    requested = node.instance_info.get('traits')
    # The conductor refuses a requested trait that the node does not have.
    traits = [
        trait
        for trait in node_traits
        if isinstance(requested, list) and trait in requested
    ]
    resolution = aliases.resolve(
        traits, node_traits, objects.templates_for(api.request.context, traits)
    )
    reasons = '; '.join(
        rules.unsupported_by_upstream(
            resolution.templates,
            resolution.aliases,
            user_steps,
            raid.may_be_redfish(node.raid_interface),
        )
    )
    if not reasons:
        LOG.debug('Any conductor can run this deploy of node %s.', node.uuid)
        return
    LOG.debug(
        "This deploy of node %s needs the conductor's hook, because %s.",
        node.uuid,
        reasons,
    )
    needs = f'This deploy needs Outfitter, because {reasons}.'
    if CONF.pin_release_version:
        raise errors.Refused(
            Code.CONDUCTOR_PINNED, f'{needs} Ironic is pinned for an upgrade.'
        )
    try:
        conductors.ask(node, 'ping')
    except conductors.NoHook as exc:
        raise conductors.NoHook(f'{needs} {exc}') from exc
