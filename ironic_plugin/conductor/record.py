"""The record of a deploy, which fixes its templates and keeps its outcome."""

from collections.abc import Sequence
from typing import Any

from ironic.common import states
from oslo_utils import timeutils
from oslo_utils import uuidutils

from ironic_plugin import masking
from ironic_plugin import objects
from ironic_plugin import planning
from ironic_plugin import steps
from ironic_plugin.conductor import validation

RUNNING, SUCCEEDED, FAILED = 'running', 'succeeded', 'failed'

# In driver_internal_info: the UUID of the record of the running deploy.
_KEY = 'outfitter_deploy'
_DEPLOYING = (states.DEPLOYING, states.DEPLOYWAIT, states.DEPLOYHOLD)

Deploy = objects.OutfitterDeploy


def is_deploying(node: Any) -> bool:
    return node.provision_state in _DEPLOYING


def begin(request: validation.Request, plan: planning.Plan) -> None:
    task = request.task
    deploy = Deploy(
        task.context,
        node_id=task.node.id,
        uuid=uuidutils.generate_uuid(),
        started_at=_now(),
        finished_at=None,
        result=RUNNING,
        error=None,
        traits=list(request.traits),
        templates=[
            {'name': x.name, 'steps': list(x.steps)} for x in request.templates
        ],
        user_steps=list(map(steps.plain, request.user_steps)),
        step_index=None,
    )
    replan(deploy, plan.steps)
    # Ironic saves the node as it changes its state.
    task.node.set_driver_internal_info(_KEY, deploy.uuid)


def running(task: Any) -> Deploy | None:
    """Return the node's deploy, unless that was begun by stock's rules."""
    if token := task.node.driver_internal_info.get(_KEY):
        deploy = Deploy.of(task.context, task.node.id)
        if deploy and (deploy.uuid, deploy.result) == (token, RUNNING):
            return deploy
    return None


def templates_of(deploy: Deploy) -> list[steps.Template]:
    return [steps.Template(x['name'], x['steps']) for x in deploy.templates]


def replan(deploy: Deploy, planned: Sequence[steps.Step]) -> None:
    deploy.steps = list(map(planning.shown, planned))
    deploy.save()


def end(task: Any, error: str | None = None) -> None:
    """Record how the deploy ended, before Ironic forgets where it was."""
    deploy = running(task)
    task.node.del_driver_internal_info(_KEY)
    if deploy:
        _conclude(deploy, task.node, error)
        deploy.finished_at = _now()
        deploy.templates = [{'name': x['name']} for x in deploy.templates]
        deploy.user_steps = []
        deploy.save()


def latest(task: Any) -> dict[str, Any] | None:
    node = task.node
    deploy = Deploy.of(task.context, node.id)
    if deploy is None:
        return None
    if deploy.result == RUNNING:
        if running(task) and is_deploying(node):
            deploy.step_index = node.driver_internal_info.get(
                'deploy_step_index'
            )
        else:
            # Its conductor died, or a stock one saw it to its end.
            _conclude(deploy, node)
    return {
        'result': deploy.result,
        'error': deploy.error,
        'started_at': deploy.started_at,
        'finished_at': deploy.finished_at,
        'traits': list(deploy.traits),
        'templates': [x['name'] for x in deploy.templates],
        'steps': [
            {**x, 'status': _status(deploy, index)}
            for index, x in enumerate(deploy.steps)
        ],
    }


def _conclude(deploy: Deploy, node: Any, error: str | None = None) -> None:
    error = error or node.last_error
    index = node.driver_internal_info.get('deploy_step_index')
    is_at_end = node.provision_state == states.DEPLOYING and (
        index == len(deploy.steps) - 1
    )
    deploy.step_index = index
    if not error and (is_at_end or node.provision_state == states.ACTIVE):
        deploy.result = SUCCEEDED
    else:
        deploy.result = FAILED
        deploy.error = masking.scrubbed(
            str(error or 'It was stopped.'),
            [*deploy.templates, *deploy.user_steps],
        )


def _status(deploy: Deploy, index: int) -> str:
    current = -1 if deploy.step_index is None else deploy.step_index
    if deploy.result == SUCCEEDED or index < current:
        return 'done'
    return str(deploy.result) if index == current else 'not run'


def _now() -> str:
    return f'{timeutils.utcnow().isoformat(timespec="seconds")}Z'
