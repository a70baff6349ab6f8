"""The policy rules of the plugin's own routes."""

import contextlib

from nova import policy as nova_policy
from nova.policies import base
from oslo_policy import policy

SHOW_VERSIONS = 'outfitter:versions:show'
LIST_SERVICES = 'outfitter:services:index'
LIST_DEVICES = 'outfitter:devices:index'
SHOW_DEVICE = 'outfitter:devices:show'
UPDATE_DEVICE = 'outfitter:devices:update'
LIST_OTU_DEVICES = 'outfitter:otu-devices:index'
SHOW_OTU_DEVICE = 'outfitter:otu-devices:show'
CLEAN_OTU_DEVICE = 'outfitter:otu-devices:clean'
RELEASE_OTU_DEVICE = 'outfitter:otu-devices:release'
RETIRE_OTU_DEVICE = 'outfitter:otu-devices:retire'
LIST_OTU_HISTORY = 'outfitter:otu-history:index'
REPORT_OTU_HISTORY = 'outfitter:otu-history:report'
LIST_EXTRA_SPECS = 'outfitter:extra-specs:index'
SHOW_EXTRA_SPEC = 'outfitter:extra-specs:show'
CHECK_FLAVORS = 'outfitter:flavor-checks:create'
EXPLAIN_FLAVOR = 'outfitter:flavors:explain'
SHOW_CAPACITY = 'outfitter:flavors:capacity'

_ANY_READER = 'role:reader or role:service'
_DEVICES = '/servers/{server_id}/devices'
_DEVICE = f'{_DEVICES}/{{device_id}}'
_FLAVOR = '/flavors/{flavor_id}'
_OTU_DEVICE = '/otu-devices/{host}/{device}'

_RULES = [
    policy.DocumentedRuleDefault(
        name=SHOW_VERSIONS,
        check_str=_ANY_READER,
        description="Show the range of Outfitter's API versions.",
        operations=[{'method': 'GET', 'path': '/outfitter'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=LIST_SERVICES,
        check_str=base.ADMIN,
        description="List Outfitter's services on every compute host.",
        operations=[{'method': 'GET', 'path': '/outfitter-services'}],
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
    policy.DocumentedRuleDefault(
        name=LIST_OTU_DEVICES,
        check_str=base.ADMIN,
        description="List every host's one-time-use devices.",
        operations=[{'method': 'GET', 'path': '/otu-devices'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=SHOW_OTU_DEVICE,
        check_str=base.ADMIN,
        description='Show a one-time-use device and its history.',
        operations=[{'method': 'GET', 'path': _OTU_DEVICE}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=CLEAN_OTU_DEVICE,
        check_str=base.ADMIN,
        description='Have a one-time-use device cleaned.',
        operations=[
            {'method': 'POST', 'path': f'{_OTU_DEVICE}/clean'},
            {'method': 'POST', 'path': '/otu-devices/{host}/clean-new'},
        ],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=RELEASE_OTU_DEVICE,
        check_str=base.ADMIN,
        description='Return a one-time-use device without cleaning it.',
        operations=[
            {'method': 'POST', 'path': f'{_OTU_DEVICE}/release'},
            {'method': 'POST', 'path': '/otu-devices/{host}/release-new'},
        ],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=RETIRE_OTU_DEVICE,
        check_str=base.ADMIN,
        description='Keep a one-time-use device out of use.',
        operations=[{'method': 'POST', 'path': f'{_OTU_DEVICE}/retire'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=LIST_OTU_HISTORY,
        check_str=base.ADMIN,
        description="List every project's uses of one-time-use devices.",
        operations=[{'method': 'GET', 'path': '/otu-history'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=REPORT_OTU_HISTORY,
        check_str=f'role:service or {base.ADMIN}',
        description="Add a compute host's events to the audit trail.",
        operations=[{'method': 'POST', 'path': '/otu-history/reports'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=LIST_EXTRA_SPECS,
        check_str=_ANY_READER,
        description='List the definitions of extra specs.',
        operations=[{'method': 'GET', 'path': '/extra-specs'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=SHOW_EXTRA_SPEC,
        check_str=_ANY_READER,
        description='Show the definition of an extra spec.',
        operations=[{'method': 'GET', 'path': '/extra-specs/{key}'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=CHECK_FLAVORS,
        check_str=base.ADMIN,
        description='Check flavors without storing them.',
        operations=[{'method': 'POST', 'path': '/flavor-checks'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=EXPLAIN_FLAVOR,
        check_str=base.ADMIN,
        description='Show which hosts could take a flavor, or why none can.',
        operations=[{'method': 'GET', 'path': f'{_FLAVOR}/explanation'}],
        scope_types=['project'],
    ),
    policy.DocumentedRuleDefault(
        name=SHOW_CAPACITY,
        check_str=base.ADMIN,
        description='Show how many more servers of a flavor each host takes.',
        operations=[{'method': 'GET', 'path': f'{_FLAVOR}/capacity'}],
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
