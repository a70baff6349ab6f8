"""Replaces the two functions in which the conductor plans a deploy."""

from collections.abc import Sequence
from typing import Any

from ironic.common import exception
from ironic.conductor import steps
from ironic.conf import CONF

from ironic_plugin import merging
from ironic_plugin import upstream

upstream.CONDUCTOR.check()

_stock_plan = steps._get_all_deployment_steps
_stock_validate = steps.validate_user_deploy_steps_and_templates


def install() -> None:
    steps._get_all_deployment_steps = plan
    steps.validate_user_deploy_steps_and_templates = validate


def plan(task: Any, skip_missing: bool = False) -> Any:
    # While Ironic is pinned, a stock conductor may take the node over.
    if CONF.pin_release_version:
        return _stock_plan(task, skip_missing)
    templates, user_steps = _requested(task, None, skip_missing)
    return merging.merge(
        steps._get_deployment_steps(task, enabled=True, sort=False),
        templates,
        user_steps,
        steps.DEPLOYING_INTERFACE_PRIORITY,
    )


def validate(
    task: Any,
    deploy_steps: Sequence[merging.Step] | None = None,
    skip_missing: bool = False,
) -> None:
    if CONF.pin_release_version:
        _stock_validate(task, deploy_steps, skip_missing)
    else:
        _requested(task, deploy_steps, skip_missing)


def _requested(
    task: Any, deploy_steps: Sequence[merging.Step] | None, skip_missing: bool
) -> tuple[list[merging.Template], list[merging.Step]]:
    """Return the templates and the user's steps, once they are valid."""
    offered = steps._get_deployment_steps(task, enabled=False, sort=False)
    templates = [
        merging.Template(
            template.name,
            # One template at a time, as stock refuses a step that it has seen.
            steps._validate_user_steps(
                task,
                steps._get_steps_from_deployment_templates(task, [template]),
                offered,
                'deploy',
                error_prefix=f'Deploy template {template.name} is invalid: ',
                skip_missing=skip_missing,
            ),
        )
        for template in steps._get_deployment_templates(task)
    ]
    user_steps = steps._get_validated_user_deploy_steps(
        task, deploy_steps, skip_missing
    )
    if problems := merging.contradictions(templates, user_steps):
        raise exception.InvalidParameterValue(
            err=f'The requested deploy templates contradict each other: '
            f'{"; ".join(problems)}. Request only one of them.'
        )
    return templates, user_steps
