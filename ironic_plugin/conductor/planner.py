"""The calls that the API makes to a node's conductor.

A plugin cannot add to Ironic's RPC interface, but that interface can call the
class methods of any registered object. Only the hook registers this object, so
an answer also shows that the conductor has the hook.
"""

from typing import Any

from ironic.conductor import task_manager
from ironic.objects import base

from ironic_plugin.conductor import bios_changes
from ironic_plugin.conductor import deploy_record
from ironic_plugin.conductor import deploy_request
from ironic_plugin.conductor.deploy_request import DeployRequest
from ironic_plugin.plan import origins
from outfitter import parts


class OutfitterPlanner(base.IronicObject):
    VERSION = '1.0'

    @classmethod
    def ping(cls, context: Any) -> bool:
        return True

    @classmethod
    def outfitter_version(cls, context: Any) -> str:
        return parts.VERSION

    @classmethod
    def preview(
        cls, context: Any, node: str, traits: list[str] | None
    ) -> dict[str, Any]:
        """Plan a deploy with these traits, or else those of the instance."""
        with _shared_task(context, node) as task:
            if traits is None:
                traits = deploy_request.requested_traits(task.node)
            bios_changes.refresh(task)
            request = DeployRequest.read(task, traits)
            view = _view(request)
            view['warnings'] += request.warnings()
            return view

    @classmethod
    def trial(cls, context: Any, node: str, template: str) -> dict[str, Any]:
        """Plan a deploy as if a template were enabled, and requested alone."""
        with _shared_task(context, node) as task:
            before = DeployRequest.read(task, [])
            after = DeployRequest.read(
                task, [template], assumed_traits=[template]
            )
            view = _view(after, any_instance=True)
            # The template's name could make an alias on the node ambiguous.
            known = [
                *before.resolve(before.node_traits).problems,
                *view['problems'],
            ]
            view['problems'] += [
                problem
                for problem in after.resolve(after.node_traits).problems
                if problem not in known
            ]
            return view

    @classmethod
    def latest(cls, context: Any, node: str) -> dict[str, Any] | None:
        with _shared_task(context, node) as task:
            return deploy_record.latest(task)


def _shared_task(context: Any, node: str) -> Any:
    return task_manager.acquire(
        context, node, shared=True, purpose='showing a deploy plan'
    )


def _view(
    request: DeployRequest, any_instance: bool = False
) -> dict[str, Any]:
    plan = request.plan('preview', any_instance)
    problems = plan.problems + request.pinned_problems()
    return {
        'traits': list(request.traits),
        'templates': [template.name for template in request.templates],
        'steps': [
            origins.shown(origins.recorded(step)) for step in plan.steps
        ],
        'problems': list(dict.fromkeys(problems)),
        'warnings': plan.warnings,
    }
