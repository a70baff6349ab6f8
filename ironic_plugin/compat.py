"""What differs between the releases of Ironic.

This module can be imported where Ironic is not installed.
"""

from collections.abc import Callable
import importlib
from typing import Any

from oslo_config import cfg

from outfitter import releases

_SINCE_2025_2 = releases.at_least('ironic', '2025.2')
_SINCE_2026_1 = releases.at_least('ironic', '2026.1')
_SINCE_2026_2 = releases.at_least('ironic', '2026.2')

#: Whether Ironic itself loads what ``[api] middleware`` names.
LOADS_API_MIDDLEWARE = _SINCE_2026_1
#: Whether there is an ``autodetect`` deploy interface.
HAS_AUTODETECT = _SINCE_2026_1
#: The package of Ironic's commands.
COMMANDS = 'ironic.command' if _SINCE_2025_2 else 'ironic.cmd'
#: The keys of driver_internal_info in which a Redfish BIOS step of any release
#: notes that it is waiting for its reboot.
BIOS_STATE_KEYS = (
    'redfish_bios_state',
    'post_bios_reboot_requested',
    'requested_bios_attrs',
)

#: What the contracts require only of the releases that have it.
API_NAMES: dict[str, str | None] = {}
API_HOOKS: dict[str, str] = {}
CONDUCTOR_NAMES: dict[str, str | None] = {}
CONDUCTOR_HOOKS: dict[str, str] = {}
if _SINCE_2025_2:
    CONDUCTOR_NAMES['ironic.conductor.utils:log_step_flow_history'] = (
        'node flow steps status aborted_step'
    )
    CONDUCTOR_HOOKS['ironic.conductor.deployments:do_next_deploy_step'] = (
        'log_step_flow_history'
    )
if _SINCE_2026_1:
    CONDUCTOR_NAMES |= {
        'ironic.drivers.modules.autodetect:AutodetectDeploy'
        '._create_switchable_interface': 'self task',
        'ironic.drivers.modules.redfish.bios:_DII_STATE': None,
    }
if _SINCE_2026_2:
    API_NAMES |= {
        'ironic.common.exception:StepNotAllowed': None,
        'ironic.conductor.steps:validate_user_steps_policy': (
            'context user_steps node'
        ),
    }
    API_HOOKS['ironic.api.controllers.v1.node:NodeStatesController'] = (
        'validate_user_steps_policy'
    )

# Where Ironic lacks one of these, the plugin gives it the same meaning.
_LATER_API_OPTIONS = [
    # Since 2026.1.
    cfg.ListOpt('middleware', default=[]),
    # Since 2026.2, and in the later point releases of the others.
    cfg.ListOpt(
        'disallow_deploy_steps', default=['vendor.send_raw'], mutable=True
    ),
]


def choose_concurrency() -> None:
    """Choose eventlet or threads, as each command of Ironic's does first."""
    importlib.import_module(COMMANDS)


def register_later_options() -> None:
    """Register the ``[api]`` options that this Ironic does not have yet."""
    from ironic.conf import CONF

    for option in _LATER_API_OPTIONS:
        if option.dest not in CONF.api:
            CONF.register_opt(option, 'api')


def limits_body_size() -> bool:
    """Whether Ironic refuses a large body, as its later point releases do."""
    return 'max_json_body_size' in cfg.CONF.api


def database_api() -> Any:
    """Return the module of Ironic's queries.

    In 2025.1 its import reads an option that only a service registers.
    """
    from osprofiler import opts

    if 'profiler' not in cfg.CONF:
        opts.set_defaults(cfg.CONF)
    return importlib.import_module('ironic.db.sqlalchemy.api')


def remotable_on_class(method: Callable[..., Any]) -> Any:
    """Make a class method remotable. This goes below ``@classmethod``."""
    from oslo_versionedobjects import base

    if _SINCE_2026_2:
        return base.remotable(method)
    return base.remotable_classmethod(method).__func__


def is_autodetect(deploy_interface: object) -> bool:
    if not HAS_AUTODETECT:
        return False
    from ironic.drivers.modules import autodetect

    return isinstance(deploy_interface, autodetect.AutodetectDeploy)


def autodetect_candidates() -> list[str]:
    """Return the deploy interfaces among which ``autodetect`` chooses."""
    return list(cfg.CONF.autodetect_deploy_interfaces)


def step_flow_recorder() -> Callable[..., None] | None:
    """Return the function that writes steps to a node's history, if any."""
    from ironic.conductor import utils

    return getattr(utils, 'log_step_flow_history', None)


def step_policy_check() -> Callable[..., None] | None:
    """Return the function that enforces the policies of steps, if any."""
    from ironic.conductor import steps

    return getattr(steps, 'validate_user_steps_policy', None)


def disallowed_step_errors() -> tuple[type[Exception], ...]:
    """Return the errors for a disallowed step, which Ironic may not have."""
    from ironic.common import exception

    error = getattr(exception, 'StepNotAllowed', None)
    return (error,) if error else ()
