"""A deploy's record: the templates that it began with, and its outcome."""

from collections.abc import Sequence
from typing import Any

from ironic.common import exception
from ironic.common import states
from oslo_utils import timeutils
from oslo_utils import uuidutils

from ironic_plugin.conductor import debug_log
from ironic_plugin.conductor import deploy_request
from ironic_plugin.objects import OutfitterDeploy
from ironic_plugin.plan import drift
from ironic_plugin.plan import masking
from ironic_plugin.plan import origins
from ironic_plugin.plan import planning
from ironic_plugin.plan import steps

RUNNING, SUCCEEDED, FAILED = 'running', 'succeeded', 'failed'

# This key of driver_internal_info holds the UUID of the running deploy.
_KEY = 'outfitter_deploy'
_DEPLOYING = (states.DEPLOYING, states.DEPLOYWAIT, states.DEPLOYHOLD)


class RecordLost(exception.InstanceDeployFailure):
    _msg_fmt = (
        "Outfitter's record of this deploy is not in the database, so the "
        'templates that it started with are unknown. Deploy the node again.'
    )


def is_deploying(node: Any) -> bool:
    return node.provision_state in _DEPLOYING


def prepare(
    request: deploy_request.DeployRequest, plan: planning.Plan
) -> OutfitterDeploy:
    """Return the record of a deploy that Ironic could still refuse."""
    deploy = _new(request.task)
    deploy.traits = list(request.traits)
    deploy.templates = [
        {
            'name': template.name,
            'steps': list(template.steps),
            'digest': drift.digest(template.steps),
        }
        for template in request.templates
    ]
    deploy.user_steps = list(map(steps.plain, request.user_steps))
    deploy.steps = list(map(origins.recorded, plan.steps))
    return deploy


def begin(task: Any, deploy: OutfitterDeploy) -> None:
    """Store a deploy's record, in place of that of the node's last deploy."""
    deploy.save()
    task.node.set_driver_internal_info(_KEY, deploy.uuid)
    task.node.save()


def supersede(task: Any) -> None:
    """Note that the last deploy's instance is gone, and keep its record."""
    if deploy := OutfitterDeploy.load(task.context, task.node.id):
        deploy.is_superseded = True
        deploy.save()


def adopt(task: Any, succeeded: bool) -> None:
    """Record an adoption, as a deploy that has no steps."""
    task.node.del_driver_internal_info(_KEY)
    deploy = _new(task)
    deploy.adopted = True
    deploy.finished_at = deploy.started_at
    _conclude(deploy, task.node, succeeded)
    deploy.save()


def _new(task: Any) -> OutfitterDeploy:
    return OutfitterDeploy(
        task.context,
        node_id=task.node.id,
        uuid=uuidutils.generate_uuid(),
        started_at=_now(),
        finished_at=None,
        result=RUNNING,
        error=None,
        traits=[],
        templates=[],
        user_steps=[],
        steps=[],
        step_index=None,
        adopted=False,
        has_read_bios=False,
        restored_bios={},
        is_superseded=False,
    )


def running(task: Any) -> OutfitterDeploy | None:
    """Return the node's running deploy, or None if the hook did not begin it.

    :raises RecordLost: if the hook began it, and its record is gone.
    """
    deploy = _find_running(task)
    if deploy is None and task.node.driver_internal_info.get(_KEY):
        raise RecordLost()
    return deploy


def _find_running(task: Any) -> OutfitterDeploy | None:
    if uuid := task.node.driver_internal_info.get(_KEY):
        deploy = OutfitterDeploy.load(task.context, task.node.id)
        if deploy and (deploy.uuid, deploy.result) == (uuid, RUNNING):
            return deploy
    return None


def templates_of(deploy: OutfitterDeploy) -> list[steps.Template]:
    return [
        steps.Template(template['name'], template['steps'])
        for template in deploy.templates
    ]


def save_plan(deploy: OutfitterDeploy, planned: Sequence[steps.Step]) -> None:
    deploy.steps = list(map(origins.recorded, planned))
    deploy.save()


def save_progress(task: Any, error: str | None = None) -> None:
    """Record the current step and any error, before Ironic clears them."""
    if deploy := _find_running(task):
        _update_step_index(deploy, task.node)
        deploy.error = error or deploy.error
        deploy.save()


def end(task: Any, succeeded: bool) -> None:
    """Record the outcome, and delete the record's unmasked arguments."""
    deploy = _find_running(task)
    task.node.del_driver_internal_info(_KEY)
    if deploy:
        _conclude(deploy, task.node, succeeded)
        deploy.finished_at = _now()
        deploy.templates = [
            {key: value for key, value in template.items() if key != 'steps'}
            for template in deploy.templates
        ]
        deploy.user_steps = []
        deploy.save()
        debug_log.decisions(
            task, 'deploy', [f'It is recorded as {deploy.result}.']
        )


def latest(task: Any) -> dict[str, Any] | None:
    """Return the node's latest deploy as the API shows it."""
    node = task.node
    deploy = OutfitterDeploy.load(task.context, node.id)
    if deploy is None:
        return None
    if deploy.result == RUNNING:
        if _find_running(task) and is_deploying(node):
            _update_step_index(deploy, node)
            deploy.error = None
        else:
            # A conductor without the hook ended it.
            _conclude(deploy, node, node.provision_state == states.ACTIVE)
    was_stopped = deploy.result == FAILED and not deploy.error
    return {
        'result': deploy.result,
        'error': 'It was stopped.' if was_stopped else deploy.error,
        'adopted': deploy.adopted,
        'started_at': deploy.started_at,
        'finished_at': deploy.finished_at,
        'traits': list(deploy.traits),
        'templates': [template['name'] for template in deploy.templates],
        'steps': [
            {**origins.shown(step), 'status': _status(deploy, index)}
            for index, step in enumerate(deploy.steps)
        ],
    }


def _update_step_index(deploy: OutfitterDeploy, node: Any) -> None:
    index = node.driver_internal_info.get('deploy_step_index')
    if index is not None:
        deploy.step_index = index


def _conclude(deploy: OutfitterDeploy, node: Any, succeeded: bool) -> None:
    _update_step_index(deploy, node)
    deploy.result = SUCCEEDED if succeeded else FAILED
    error = None if succeeded else deploy.error or node.last_error
    deploy.error = error and masking.masked(
        masking.scrubbed(str(error), [*deploy.templates, *deploy.user_steps])
    )


def _status(deploy: OutfitterDeploy, index: int) -> str:
    current = -1 if deploy.step_index is None else deploy.step_index
    if deploy.result == SUCCEEDED or index < current:
        return 'done'
    return str(deploy.result) if index == current else 'not run'


def _now() -> str:
    return f'{timeutils.utcnow().isoformat(timespec="seconds")}Z'
