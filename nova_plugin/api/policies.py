"""The policy rules of the plugin's own routes."""

import contextlib

from nova import policy as nova_policy
from oslo_policy import policy

SHOW_VERSIONS = 'outfitter:versions:show'

_RULES = [
    policy.DocumentedRuleDefault(
        name=SHOW_VERSIONS,
        check_str='role:reader or role:service',
        description="Show the range of Outfitter's API versions.",
        operations=[{'method': 'GET', 'path': '/outfitter'}],
        scope_types=['project'],
    ),
]


def list_rules() -> list[policy.DocumentedRuleDefault]:
    return _RULES


def register() -> None:
    """Add the rules to Nova's enforcer, unless it has them.

    Nova can replace its enforcer at any time, so call this before each use.
    """
    nova_policy.init()
    enforcer = nova_policy._ENFORCER
    for rule in _RULES:
        if rule.name not in enforcer.registered_rules:
            # Another request's thread may have been quicker.
            with contextlib.suppress(policy.DuplicatePolicyError):
                enforcer.register_default(rule)
