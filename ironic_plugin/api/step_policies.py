"""Mends Ironic's check of the ``baremetal:step:execute:`` policies."""

import contextlib
from typing import Any

from ironic.common import policy as ironic_policy
from ironic.conductor import steps
from oslo_policy import policy

from ironic_plugin import compat
from ironic_plugin.api import errors
from outfitter.errors import Code

_upstream_validate = compat.step_policy_check()


def install() -> None:
    if _upstream_validate:
        steps.validate_user_steps_policy = validate_user_steps_policy


def validate_user_steps_policy(
    context: Any, user_steps: Any, node: Any = None
) -> None:
    """Let Ironic enforce the step rules that are only in the policy file.

    Upstream answers 500 for a rule that has no default, and for a step that
    has no name. As in upstream, a step with no rule is open to everybody.
    """
    if not _upstream_validate:
        return  # This release has no such policies.
    for step in user_steps or ():
        if not isinstance(step, dict) or {'interface', 'step'} - step.keys():
            raise errors.Refused(
                Code.REQUEST_INVALID,
                'Each step is an object with the keys interface and step.',
            )
    enforcer = ironic_policy.get_enforcer()
    for name in set(enforcer.rules) - set(enforcer.registered_rules):
        if name.startswith('baremetal:step:execute:'):
            # Another request may have just registered it.
            with contextlib.suppress(policy.DuplicatePolicyError):
                enforcer.register_default(policy.RuleDefault(name, '@'))
    _upstream_validate(context, user_steps, node)
