"""Explains a plan in the debug log.

Every call passes the task's context. A conductor's worker thread keeps the
context of the first request that it served, so the thread's current context
can have another request's ID.
"""

from collections.abc import Iterable
import logging
from typing import Any

from oslo_log import log

from ironic_plugin.plan import masking
from ironic_plugin.plan import origins
from ironic_plugin.plan import planning

LOG = log.getLogger(__name__)


def decisions(task: Any, stage: str, sentences: Iterable[str]) -> None:
    """Log sentences that hold no value of a step's arguments.

    :param stage: What the conductor is doing, such as ``preview``.
    """
    for sentence in sentences:
        LOG.debug(
            'Node %(node)s, %(stage)s: %(decision)s',
            {'node': task.node.uuid, 'stage': stage, 'decision': sentence},
            context=task.context,
        )


def plan(task: Any, stage: str, made: planning.Plan) -> None:
    """Log the origin of each step, the steps left out, and any problem."""
    if not LOG.isEnabledFor(logging.DEBUG):
        return
    all_steps = [*made.steps, *(step for step, _ in made.left_out)]
    sentences = [
        *(
            f'Step {number} is {origins.explain(step)}'
            for number, step in enumerate(made.steps, 1)
        ),
        *(
            f'{origins.describe(step)}, is left out: {reason}.'
            for step, reason in made.left_out
        ),
        # A driver's reason to refuse a step can quote the step's arguments.
        *(
            f'The plan is refused. {masking.scrubbed(problem, all_steps)}'
            for problem in made.problems
        ),
    ]
    decisions(task, stage, sentences)
