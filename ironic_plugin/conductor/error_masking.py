"""Keeps the secrets of steps out of a node's errors and history, and the log.

A BMC's or an agent's error can quote a password without its name. Only the
conductor can recognize such a password, while it still has the deploy's steps.
"""

import logging
from typing import Any

from ironic.conductor import utils
from ironic.drivers.modules import deploy_utils

from ironic_plugin import compat
from ironic_plugin.plan import bios
from ironic_plugin.plan import masking
from ironic_plugin.redaction import notifications
from ironic_plugin.redaction import passwords

# These modules log whole steps.
_LOGGERS = (
    'ironic.conductor.deployments',
    'ironic.conductor.steps',
    'ironic.conductor.utils',
    'ironic.drivers.modules.agent_base',
    'ironic.drivers.modules.agent_client',
    'ironic.drivers.modules.redfish.bios',
)

_upstream_history_record = utils.node_history_record
_upstream_log_step_flow_history: Any = compat.step_flow_recorder()
_upstream_set_failed_state = deploy_utils.set_failed_state


def install() -> None:
    utils.node_history_record = node_history_record
    if _upstream_log_step_flow_history:
        utils.log_step_flow_history = log_step_flow_history
    deploy_utils.set_failed_state = set_failed_state
    notifications.install()
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_mask_log_record)


def scrubbed(node: Any, message: Any) -> Any:
    """Return a message without the secrets of the node's deploy steps."""
    if not isinstance(message, str):
        return message
    info = node.driver_internal_info or {}
    known = [*(info.get('deploy_steps') or ()), node.deploy_step or {}]
    arguments = [step.get('args') for step in known]
    try:
        passwords.load_for_node(node.uuid, [known, message])
    except Exception:
        # The deploy has to end even so. Any setting may be a password.
        arguments += [
            {'password': value}
            for step in filter(None, known)
            for value in bios.settings_of(step).values()
        ]
    return masking.scrubbed(message, arguments)


def node_history_record(
    node: Any,
    conductor: str | None = None,
    event: Any = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    event = scrubbed(node, event)
    _upstream_history_record(node, conductor, event, *args, **kwargs)


def log_step_flow_history(
    node: Any, flow: Any, steps: Any, *args: Any, **kwargs: Any
) -> None:
    passwords.load_for_node(node.uuid, steps)
    _upstream_log_step_flow_history(
        node, flow, masking.masked(steps), *args, **kwargs
    )


def set_failed_state(task: Any, msg: str, *args: Any, **kwargs: Any) -> None:
    """Mask a message that upstream stores again after it wipes the steps."""
    _upstream_set_failed_state(task, scrubbed(task.node, msg), *args, **kwargs)


def _mask_log_record(record: logging.LogRecord) -> bool:
    try:
        message = record.getMessage()
    except (KeyError, TypeError, ValueError):
        # The log's handler reports a bad format, where a filter would raise.
        return True
    if (masked := masking.masked_message(message)) != message:
        record.msg, record.args = masked, ()
    return True
