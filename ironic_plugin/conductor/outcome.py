"""Records how a deploy or an adoption ends, from the node's state machine."""

from collections.abc import Callable, Iterator, Sequence
import contextlib
import functools
from typing import Any

from ironic.common import states
from ironic.conductor import task_manager
from ironic.conductor import utils
from oslo_log import log as logging

from ironic_plugin.conductor import bios_changes
from ironic_plugin.conductor import deploy_record
from ironic_plugin.conductor import error_masking
from ironic_plugin.redaction import passwords

LOG = logging.getLogger(__name__)

_FINAL_EVENTS = ('abort', 'delete', 'done', 'fail')

_upstream_process_event = task_manager.TaskManager.process_event
_upstream_error_handler = utils.deploying_error_handler


def install() -> None:
    task_manager.TaskManager.process_event = process_event
    utils.deploying_error_handler = deploying_error_handler


def process_event(
    task: Any,
    event: str,
    callback: Callable[..., Any] | None = None,
    call_args: Sequence[Any] | None = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    if event == 'resume':
        # This conductor may have started after the deploy did. It needs the
        # names of the node's passwords before Ironic logs the next steps.
        with logging_errors(task):
            info = task.node.driver_internal_info
            passwords.load_for_node(task.node.uuid, info)
    if event == 'clean' and task.node.provision_state == states.DELETING:
        with logging_errors(task):
            deploy_record.supersede(task)
    if event in _FINAL_EVENTS and task.fsm.is_actionable_event(event):
        if task.node.provision_state == states.ADOPTING:
            with logging_errors(task):
                deploy_record.adopt(task, succeeded=event == 'done')
        elif deploy_record.is_deploying(task.node):
            if callback and call_args:
                # If no worker is free, Ironic reverts the event and the deploy
                # continues. So the worker has to end the record.
                worker = _recording_failure(task, event, call_args[0])
                call_args = (worker, *call_args[1:])
            else:
                end(task, succeeded=event == 'done')
    _upstream_process_event(task, event, callback, call_args, *args, **kwargs)


def _recording_failure(
    task: Any, event: str, worker: Callable[..., Any]
) -> Callable[..., None]:
    """Return a worker that also records the deploy as failed."""

    @functools.wraps(worker)
    def work(*args: Any, **kwargs: Any) -> None:
        if event == 'delete':
            # This worker also starts cleaning, whose BIOS state in the node
            # has to stay. So the deploy is ended first.
            end(task, succeeded=False)
            worker(*args, **kwargs)
            return
        # The other workers set the error, so the deploy is ended after them.
        try:
            worker(*args, **kwargs)
        finally:
            end(task, succeeded=False)
            with logging_errors(task):
                task.node.save()

    return work


def deploying_error_handler(
    task: Any,
    logmsg: str,
    errmsg: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    """Record the error first, because the driver's clean_up can clear it."""
    logmsg = error_masking.scrubbed(task.node, logmsg)
    errmsg = error_masking.scrubbed(task.node, errmsg)
    with logging_errors(task):
        deploy_record.save_progress(task, errmsg or logmsg)
    _upstream_error_handler(task, logmsg, errmsg, *args, **kwargs)


def end(task: Any, succeeded: bool) -> None:
    """End the node's running deploy, if it has one. Ironic saves the node."""
    with logging_errors(task):
        deploy_record.end(task, succeeded)
    with logging_errors(task):
        bios_changes.end(task, succeeded)


@contextlib.contextmanager
def logging_errors(task: Any) -> Iterator[None]:
    """Let the node reach its next state even if a record cannot be written."""
    try:
        yield
    except Exception:
        LOG.exception(
            'Failed to record the deploy of node %s.',
            task.node.uuid,
            context=task.context,
        )
