"""What the API asks of a node's conductor.

Ironic's RPC interface is closed, but it calls any registered object's class
methods. Only the hook registers this one, so an answer also shows that the
conductor has the hook.
"""

from typing import Any

from ironic.conductor import task_manager
from ironic.objects import base

from ironic_plugin import planning
from ironic_plugin.conductor import record
from ironic_plugin.conductor import validation


class OutfitterPlanner(base.IronicObject):
    VERSION = '1.0'

    @classmethod
    def ping(cls, context: Any) -> bool:
        return True

    @classmethod
    def preview(
        cls, context: Any, node: str, traits: list[str] | None
    ) -> dict[str, Any]:
        """Plan a deploy with these traits, or with the node's instance's."""
        with _looking_at(context, node) as task:
            if traits is None:
                traits = validation.requested_traits(task.node)
            request = validation.Request.read(task, traits)
            return {**_view(request), 'warnings': request.warnings()}

    @classmethod
    def trial(cls, context: Any, node: str, template: str) -> dict[str, Any]:
        """Plan a deploy as if a template were enabled, and requested alone."""
        with _looking_at(context, node) as task:
            before = validation.Request.read(task, [])
            after = validation.Request.read(task, [template], None, [template])
            view = _view(after, any_instance=True)
            # Its name could make one of the node's aliases ambiguous.
            known = [
                *before.resolve(before.node_traits).problems,
                *view['problems'],
            ]
            view['problems'] += [
                x
                for x in after.resolve(after.node_traits).problems
                if x not in known
            ]
            return view

    @classmethod
    def latest(cls, context: Any, node: str) -> dict[str, Any] | None:
        with _looking_at(context, node) as task:
            return record.latest(task)


def _looking_at(context: Any, node: str) -> Any:
    return task_manager.acquire(
        context, node, shared=True, purpose='showing a deploy plan'
    )


def _view(
    request: validation.Request, any_instance: bool = False
) -> dict[str, Any]:
    plan = request.plan(any_instance)
    return {
        'traits': list(request.traits),
        'templates': [x.name for x in request.templates],
        'steps': list(map(planning.shown, plan.steps)),
        'problems': plan.problems + request.pinned_problems(),
    }
