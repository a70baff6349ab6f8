"""Replaces the functions in which the conductor plans a deploy.

Each function here has the name of the upstream function that it replaces. A
deploy that the hook did not begin, such as one begun while Ironic was pinned,
has no record, and upstream's functions plan it throughout.
"""

from collections.abc import Sequence
import dataclasses
import traceback
from typing import Any
import weakref

from ironic.common import exception
from ironic.common import states
from ironic.conductor import deployments
from ironic.conductor import steps as conductor_steps
from ironic.conductor import utils
from ironic.conf import CONF
from ironic.objects import base
from oslo_log import log as logging
from oslo_utils import excutils

from ironic_plugin import compat
from ironic_plugin import conf
from ironic_plugin import drift_report
from ironic_plugin.conductor import bios_changes
from ironic_plugin.conductor import bios_steps
from ironic_plugin.conductor import debug_log
from ironic_plugin.conductor import deploy_record
from ironic_plugin.conductor import deploy_request
from ironic_plugin.conductor import error_masking
from ironic_plugin.conductor import node_support
from ironic_plugin.conductor import outcome
from ironic_plugin.conductor import planner
from ironic_plugin.db import schema
from ironic_plugin.objects import OutfitterDeploy
from ironic_plugin.plan import masking
from ironic_plugin.plan import merging
from ironic_plugin.plan import origins
from ironic_plugin.plan import planning
from ironic_plugin.plan import steps
from ironic_plugin.plan import support
from ironic_plugin.redaction import passwords

LOG = logging.getLogger(__name__)

_upstream_start = deployments.start_deploy
_upstream_validate_steps = deployments.validate_deploy_steps
_upstream_set_steps = conductor_steps.set_node_deployment_steps
_upstream_validate = conductor_steps.validate_user_deploy_steps_and_templates
_upstream_wipe = utils.wipe_deploy_internal_info

# The tasks that have entered start_deploy and whose worker has not yet begun,
# each with the record that its worker is to store.
_starting: weakref.WeakKeyDictionary[Any, OutfitterDeploy | None] = (
    weakref.WeakKeyDictionary()
)


def install() -> None:
    conf.register(CONF)
    compat.register_later_options()
    schema.check()
    base.IronicObjectRegistry.register(planner.OutfitterPlanner)
    base.IronicObjectRegistry.register(drift_report.OutfitterDrift)
    deployments.start_deploy = start_deploy
    deployments.validate_deploy_steps = validate_deploy_steps
    conductor_steps.set_node_deployment_steps = set_node_deployment_steps
    conductor_steps.validate_user_deploy_steps_and_templates = (
        validate_user_deploy_steps_and_templates
    )
    utils.wipe_deploy_internal_info = wipe_deploy_internal_info
    bios_steps.install()
    outcome.install()
    error_masking.install()


def start_deploy(task: Any, *args: Any, **kwargs: Any) -> None:
    """Start a deploy, and leave no trace of one that is refused."""
    node = task.node
    old_interface = node.deploy_interface
    old_states = node.provision_state, node.target_provision_state

    def restore_interface() -> None:
        # Autodetect switches to another interface before Ironic validates.
        if node.deploy_interface != old_interface:
            node.deploy_interface = old_interface
            node.del_driver_internal_info('original_deploy_interface')
            node.save()

    def on_no_worker(error: Exception) -> None:
        utils.provisioning_error_handler(error, node, *old_states)
        restore_interface()

    _starting[task] = None
    try:
        _upstream_start(task, *args, **kwargs)
    except Exception:
        with excutils.save_and_reraise_exception():
            restore_interface()
    task.set_spawn_error_hook(on_no_worker)


def validate_user_deploy_steps_and_templates(
    task: Any,
    deploy_steps: Sequence[steps.Step] | None = None,
    skip_missing: bool = False,
) -> None:
    """Check the plan, for node validation or as a deploy starts."""
    node, is_starting = task.node, task in _starting
    if not is_starting and deploy_record.is_deploying(node):
        # A running deploy keeps its templates, so later edits cannot fail it.
        if not deploy_record.running(task):
            _validate_as_upstream(task, deploy_steps, skip_missing)
        return
    request = deploy_request.DeployRequest.read(
        task, deploy_request.requested_traits(node), deploy_steps
    )
    stage = 'deploy request' if is_starting else 'validation'
    if is_starting:
        # A conductor without the hook may have ended the previous deploy.
        outcome.end(task, succeeded=node.provision_state == states.ACTIVE)
    if CONF.pin_release_version:
        debug_log.decisions(
            task, stage, ["Ironic is pinned, so upstream's rules apply."]
        )
        _refuse_request(request.pinned_problems())
        _validate_as_upstream(task, deploy_steps, skip_missing)
        return
    plan = request.plan(stage)
    if is_starting:
        _refuse_request(plan.problems)
        _starting[task] = deploy_record.prepare(request, plan)
    else:
        _refuse_request(plan.problems + request.unrequested_problems())


def set_node_deployment_steps(
    task: Any, reset_current: bool = True, skip_missing: bool = False
) -> None:
    """Store the plan in the node, just before its first step runs."""
    try:
        _set_steps(task, reset_current, skip_missing)
    except exception.InstanceDeployFailure:
        raise
    except Exception as exc:
        # For any other error, Ironic would leave the node in "deploying".
        raise _not_recorded(task, exc) from None


def _set_steps(task: Any, reset_current: bool, skip_missing: bool) -> None:
    stage = 'deploy'
    deploy = deploy_record.running(task)
    if deploy is None:
        debug_log.decisions(
            task,
            stage,
            ['Outfitter did not begin it, so upstream Ironic plans it.'],
        )
        _upstream_set_steps(task, reset_current, skip_missing)
        if reset_current:
            planned = task.node.driver_internal_info['deploy_steps']
            current = bios_changes.read(task, planned)
            bios_changes.begin(task, planned, current, can_restore=False)
        return
    if reset_current:
        task.node.deploy_step = {}
        task.node.set_driver_internal_info('deploy_step_index', None)
    _store_plan(task, stage, deploy, node_support.of(task))


def validate_deploy_steps(task: Any) -> None:
    """Add the agent's steps to the plan, and check the unverified steps."""
    deploy = deploy_record.running(task)
    if deploy is None:
        _upstream_validate_steps(task)
        return
    node = node_support.of(task)
    # A BMC's step can end before the agent's first heartbeat. Ironic calls
    # this function again after each step until steps_validated is set.
    if not node.awaiting_agent:
        task.node.set_driver_internal_info('steps_validated', True)
    _store_plan(task, 'resumed deploy', deploy, node)


def wipe_deploy_internal_info(task: Any) -> None:
    """Record the current step before Ironic forgets it at a deploy's end.

    Ironic also calls this function as a deploy's worker begins.
    """
    if task not in _starting:
        with outcome.logging_errors(task):
            deploy_record.save_progress(task)
    elif deploy := _starting.pop(task):
        try:
            deploy_record.begin(task, deploy)
        except Exception as exc:
            # Ironic handles no error here.
            failure = _not_recorded(task, exc)
            utils.deploying_error_handler(task, str(failure), clean_up=False)
            raise failure from None
    else:
        with outcome.logging_errors(task):
            deploy_record.supersede(task)
    _upstream_wipe(task)


def _not_recorded(task: Any, error: Exception) -> Exception:
    # A database's error quotes the record, which has the steps' secrets.
    LOG.error(
        'The plan of node %s was not stored, because of %s at:\n%s',
        task.node.uuid,
        type(error).__name__,
        ''.join(traceback.format_tb(error.__traceback__)),
    )
    failure: Exception = exception.InstanceDeployFailure(
        f'The plan of the deploy could not be made and stored, because of '
        f'{type(error).__name__}. Deploy the node again.'
    )
    return failure


def _validate_as_upstream(task: Any, *args: Any) -> None:
    try:
        _upstream_validate(task, *args)
    except exception.InvalidParameterValue as exc:
        # Upstream's message quotes the whole step.
        passwords.load_for_node(task.node.uuid, exc)
        raise exception.InvalidParameterValue(
            err=masking.masked_message(str(exc))
        ) from None


def _store_plan(
    task: Any, stage: str, deploy: OutfitterDeploy, node: support.NodeSupport
) -> None:
    info = task.node.driver_internal_info
    index = info.get('deploy_step_index')
    begun = [] if index is None else info['deploy_steps'][: index + 1]
    node = dataclasses.replace(node, begun=set(map(origins.identity, begun)))
    templates = deploy_record.templates_of(deploy)
    plan = planning.make(node, templates, deploy.user_steps)
    if not (plan.problems or begun or deploy.has_read_bios):
        # The BMC may give its registry only now.
        if current := bios_changes.read(task, plan.steps):
            node = dataclasses.replace(node, bios=current)
            plan = planning.make(node, templates, deploy.user_steps)
        if not plan.problems:
            deploy.restored_bios = bios_changes.begin(
                task, plan.steps, current
            )
            deploy.has_read_bios = True
    if not plan.problems:
        plan = planning.with_restore_step(
            plan, deploy.restored_bios, node.disallowed
        )
    if begun and not plan.problems:
        plan = _resumed(plan, begun)
    debug_log.plan(task, stage, plan)
    if plan.problems:
        raise exception.InstanceDeployFailure(' '.join(plan.problems))
    deploy_record.save_plan(deploy, plan.steps)
    task.node.set_driver_internal_info('deploy_steps', plan.steps)
    task.node.save()


def _resumed(
    plan: planning.Plan, begun: Sequence[steps.Step]
) -> planning.Plan:
    planned = merging.resume(begun, plan.steps, origins.identity)
    problems = planning.late_deletions(begun, planned[len(begun) :])
    return dataclasses.replace(plan, steps=planned, problems=list(problems))


def _refuse_request(problems: Sequence[str]) -> None:
    if problems:
        raise exception.InvalidParameterValue(err=' '.join(problems))
