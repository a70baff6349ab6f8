"""What a node's traits ask for, and whether the node can do it."""

from collections.abc import Iterator, Sequence
import dataclasses
from typing import Any

from ironic.common import states
from ironic.conf import CONF
from oslo_log import log as logging
from oslo_utils import strutils

from ironic_plugin import aliases
from ironic_plugin import objects
from ironic_plugin import planning
from ironic_plugin import rules
from ironic_plugin import steps
from ironic_plugin.conductor import abilities

LOG = logging.getLogger(__name__)


def requested_traits(node: Any) -> list[str]:
    traits = node.instance_info.get('traits')
    return list(map(str, traits)) if isinstance(traits, list) else []


@dataclasses.dataclass(frozen=True)
class Request:
    """A deploy with these traits and steps, as things stand now."""

    task: Any
    traits: Sequence[str]
    user_steps: Sequence[steps.Step]
    node_traits: Sequence[str]
    #: Every template that one of the node's traits leads to.
    enabled: Sequence[steps.Template]

    @classmethod
    def read(
        cls,
        task: Any,
        traits: Sequence[str],
        user_steps: Sequence[steps.Step] | None = None,
        more_traits: Sequence[str] = (),
    ) -> 'Request':
        """:param more_traits: Traits to pretend that the node has."""
        own = sorted({*task.node.traits.get_trait_names(), *more_traits})
        enabled = objects.templates_for(task.context, own)
        return cls(task, traits, user_steps or (), own, enabled)

    def resolve(self, traits: Sequence[str]) -> aliases.Resolution:
        return aliases.resolve(traits, self.node_traits, self.enabled)

    @property
    def templates(self) -> list[steps.Template]:
        return self.resolve(self.traits).templates

    def plan(self, any_instance: bool = False) -> planning.Plan:
        """:param any_instance: Take no account of the node's present one."""
        plan = planning.make(
            abilities.of(self.task, any_instance),
            self.templates,
            self.user_steps,
            not any_instance and _keeps_data(self.task.node),
        )
        problems = [
            f'The node does not have the trait {x}.'
            for x in sorted(set(self.traits) - set(self.node_traits))
        ]
        problems += self.resolve(self.traits).problems
        return planning.Plan(plan.steps, problems + plan.problems)

    def pinned_problems(self) -> list[str]:
        if not CONF.pin_release_version:
            return []
        return rules.while_pinned(
            self.templates, self.resolve(self.traits).aliases, self.user_steps
        )

    def unrequested_problems(self) -> list[str]:
        """Check the other templates singly, as they may well be rivals."""
        found = list(self._unrequested())
        if found and CONF.outfitter.unrequested_templates == 'warn':
            LOG.warning('Node %s: %s', self.task.node.uuid, ' '.join(found))
            return []
        return found

    def warnings(self) -> list[str]:
        """Describe what does not stop this deploy, and may still surprise."""
        known = {y for x in self.enabled for y in (x.name, *x.aliases)}
        idle = sorted(({*self.traits} & {*self.node_traits}) - known)
        return [
            *(f'The trait {x} leads to no template.' for x in idle),
            *self._unrequested(),
        ]

    def _unrequested(self) -> Iterator[str]:
        others = self.resolve(sorted(set(self.node_traits) - set(self.traits)))
        yield from others.problems
        node = abilities.of(self.task, any_instance=True)
        for template in others.templates:
            if template not in self.templates:
                for problem in planning.make(node, [template]).problems:
                    yield f'{problem} (The node has it enabled.)'


def _keeps_data(node: Any) -> bool:
    """Say whether a deploy now would be a rebuild that preserves ephemeral."""
    preserve = node.instance_info.get('preserve_ephemeral')
    return node.provision_state != states.AVAILABLE and bool(
        strutils.bool_from_string(preserve)
    )
