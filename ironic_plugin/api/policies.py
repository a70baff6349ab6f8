"""The policy rules of the plugin's own routes."""

from ironic.common import policy as ironic_policy
from oslo_policy import policy

SHOW_VERSIONS = 'outfitter:versions:show'
SHOW_PLAN = 'outfitter:deploy-plans:show'
LIST_DRIFT = 'outfitter:deploy-drift:index'
LIST_SERVICES = 'outfitter:conductors:index'

_RULES = [
    policy.DocumentedRuleDefault(
        name=SHOW_VERSIONS,
        check_str=ironic_policy.API_READER,
        description="Show the range of Outfitter's API versions.",
        operations=[{'method': 'GET', 'path': '/v1/outfitter'}],
        scope_types=['system', 'project'],
    ),
    policy.DocumentedRuleDefault(
        name=SHOW_PLAN,
        # A plan shows what is in the templates.
        check_str='rule:baremetal:deploy_template:get',
        description='Show the steps that a node would run, or last ran.',
        operations=[{'method': 'GET', 'path': '/v1/deploy-plans/{node}'}],
        scope_types=['system', 'project'],
    ),
    policy.DocumentedRuleDefault(
        name=LIST_DRIFT,
        check_str='rule:baremetal:deploy_template:get',
        description='List how active nodes differ from what was deployed.',
        operations=[{'method': 'GET', 'path': '/v1/deploy-drift'}],
        scope_types=['system', 'project'],
    ),
    policy.DocumentedRuleDefault(
        name=LIST_SERVICES,
        check_str='rule:baremetal:conductor:get',
        description="List the conductors, and Outfitter's version in each.",
        operations=[{'method': 'GET', 'path': '/v1/outfitter-services'}],
        scope_types=['system', 'project'],
    ),
]


def list_rules() -> list[policy.DocumentedRuleDefault]:
    return _RULES


def register() -> None:
    """Add the rules to Ironic's enforcer, unless it has them."""
    enforcer = ironic_policy.get_enforcer()
    enforcer.register_defaults(
        [rule for rule in _RULES if rule.name not in enforcer.registered_rules]
    )
