"""The policy rules of the plugin's own routes."""

import contextlib

from nova import policy as nova_policy
from nova.policies import base
from oslo_policy import policy

SHOW_VERSIONS = 'outfitter:versions:show'
LIST_DEVICES = 'outfitter:devices:index'
SHOW_DEVICE = 'outfitter:devices:show'
UPDATE_DEVICE = 'outfitter:devices:update'

_DEVICES = '/servers/{server_id}/devices'
_DEVICE = f'{_DEVICES}/{{device_id}}'

_RULES = [
    policy.DocumentedRuleDefault(
        name=SHOW_VERSIONS,
        check_str='role:reader or role:service',
        description="Show the range of Outfitter's API versions.",
        operations=[{'method': 'GET', 'path': '/outfitter'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=LIST_DEVICES,
        check_str=base.PROJECT_READER_OR_ADMIN,
        description="List a server's NICs and disks.",
        operations=[{'method': 'GET', 'path': _DEVICES}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=SHOW_DEVICE,
        check_str=base.PROJECT_READER_OR_ADMIN,
        description="Show one of a server's NICs or disks.",
        operations=[{'method': 'GET', 'path': _DEVICE}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=UPDATE_DEVICE,
        check_str=base.PROJECT_MEMBER_OR_ADMIN,
        description='Set, change or remove the tag of a NIC or disk.',
        operations=[{'method': 'PUT', 'path': _DEVICE}],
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
