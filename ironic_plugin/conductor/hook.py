"""Replaces the functions in which the conductor plans and ends a deploy.

A deploy that the hook did not begin, as while Ironic is pinned, has no record
and is left to stock's functions throughout.
"""

from collections.abc import Sequence
from typing import Any
import weakref

from ironic.common import exception
from ironic.conductor import deployments
from ironic.conductor import steps as stock_steps
from ironic.conductor import utils
from ironic.conf import CONF
from ironic.drivers.modules import pxe
from ironic.objects import base
from oslo_log import log as logging

from ironic_plugin import conf
from ironic_plugin import merging
from ironic_plugin import planning
from ironic_plugin import steps
from ironic_plugin import support
from ironic_plugin import upstream
from ironic_plugin.conductor import abilities
from ironic_plugin.conductor import planner
from ironic_plugin.conductor import record
from ironic_plugin.conductor import validation
from ironic_plugin.db import schema

LOG = logging.getLogger(__name__)

upstream.CONDUCTOR.check()

_stock_start = deployments.start_deploy
_stock_finalize = deployments.validate_deploy_steps
_stock_set_steps = stock_steps.set_node_deployment_steps
_stock_validate = stock_steps.validate_user_deploy_steps_and_templates
_stock_fail = utils.deploying_error_handler
_stock_leave_anaconda = pxe.PXEAnacondaDeploy.reboot_to_instance
_stock_wipe = utils.wipe_deploy_internal_info

# The tasks that are between start_deploy and their worker's first act.
_starting: weakref.WeakSet[Any] = weakref.WeakSet()


def install() -> None:
    conf.register(CONF)
    schema.check()
    base.IronicObjectRegistry.register(planner.OutfitterPlanner)
    deployments.start_deploy = start_deploy
    deployments.validate_deploy_steps = finalize
    stock_steps.set_node_deployment_steps = set_steps
    stock_steps.validate_user_deploy_steps_and_templates = validate
    utils.deploying_error_handler = fail
    utils.wipe_deploy_internal_info = wipe
    pxe.PXEAnacondaDeploy.reboot_to_instance = leave_anaconda


def start_deploy(task: Any, *args: Any, **kwargs: Any) -> None:
    _starting.add(task)
    _stock_start(task, *args, **kwargs)


def validate(
    task: Any,
    deploy_steps: Sequence[steps.Step] | None = None,
    skip_missing: bool = False,
) -> None:
    """Serve the validate call, and the last check before a deploy starts."""
    node = task.node
    if task not in _starting and record.is_deploying(node):
        # Whatever has changed since it began is no concern of this deploy.
        if not record.running(task):
            _stock_validate(task, deploy_steps, skip_missing)
        return
    request = validation.Request.read(
        task, validation.requested_traits(node), deploy_steps
    )
    if task in _starting:
        _end(task)  # The one before may have died with its conductor.
    if CONF.pin_release_version:
        _refuse(request.pinned_problems())
        _stock_validate(task, deploy_steps, skip_missing)
        return
    plan = request.plan()
    if task in _starting:
        _refuse(plan.problems)
        record.begin(request, plan)
    else:
        _refuse(plan.problems + request.unrequested_problems())


def set_steps(
    task: Any, reset_current: bool = True, skip_missing: bool = False
) -> None:
    deploy = record.running(task)
    if deploy is None:
        _stock_set_steps(task, reset_current, skip_missing)
        return
    if reset_current:
        task.node.deploy_step = {}
        task.node.set_driver_internal_info('deploy_step_index', None)
    _store_plan(task, deploy, abilities.of(task))


def finalize(task: Any) -> None:
    """Let the agent's steps join the plan, and verify those that waited."""
    deploy = record.running(task)
    if deploy is None:
        _stock_finalize(task)
        return
    node = abilities.of(task)
    # A BMC's step can end before the agent's first heartbeat. Ironic calls
    # again after each step, for as long as this is not set.
    if not node.awaited:
        task.node.set_driver_internal_info('steps_validated', True)
    _store_plan(task, deploy, node)


def wipe(task: Any) -> None:
    """Ironic calls this as a deploy's worker begins, and at every end."""
    if task in _starting:
        _starting.discard(task)
    else:
        _end(task)
    _stock_wipe(task)


def fail(
    task: Any,
    logmsg: str,
    errmsg: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    """Record the error first, as Ironic's cleaning up can clear it."""
    _end(task, errmsg or logmsg)
    _stock_fail(task, logmsg, errmsg, *args, **kwargs)


def leave_anaconda(interface: Any, task: Any) -> None:
    """Serve the one end of a deploy that does not go by :func:`wipe`."""
    _stock_leave_anaconda(interface, task)
    _end(task)
    task.node.save()


def _end(task: Any, error: str | None = None) -> None:
    try:
        record.end(task, error)
    except Exception:
        # The node has to reach its next state all the same.
        LOG.exception('The deploy of node %s is not recorded.', task.node.uuid)


def _store_plan(
    task: Any, deploy: record.Deploy, node: support.Abilities
) -> None:
    plan = planning.make(node, record.templates_of(deploy), deploy.user_steps)
    if plan.problems:
        raise exception.InstanceDeployFailure(' '.join(plan.problems))
    info = task.node.driver_internal_info
    index = info.get('deploy_step_index')
    begun = [] if index is None else info['deploy_steps'][: index + 1]
    planned = merging.resume(begun, plan.steps, planning.identity)
    record.replan(deploy, planned)
    task.node.set_driver_internal_info('deploy_steps', planned)
    task.node.save()


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        raise exception.InvalidParameterValue(err=' '.join(problems))
