"""The templates that a deploy requests, and whether the node can run them."""

from collections.abc import Iterator, Sequence
import dataclasses
from typing import Any, Self

from ironic.common import states
from ironic.conf import CONF
from oslo_log import log as logging
from oslo_utils import strutils

from ironic_plugin import objects
from ironic_plugin.conductor import bios_changes
from ironic_plugin.conductor import debug_log
from ironic_plugin.conductor import node_support
from ironic_plugin.plan import aliases
from ironic_plugin.plan import planning
from ironic_plugin.plan import raid
from ironic_plugin.plan import rules
from ironic_plugin.plan import steps

LOG = logging.getLogger(__name__)


def requested_traits(node: Any) -> list[str]:
    traits = node.instance_info.get('traits')
    return list(map(str, traits)) if isinstance(traits, list) else []


@dataclasses.dataclass(frozen=True)
class DeployRequest:
    """The traits and steps of a deploy, with the templates as they are now."""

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
        assumed_traits: Sequence[str] = (),
    ) -> Self:
        """Read the node's templates from the database.

        :param assumed_traits: Traits to treat as if the node had them.
        """
        node_traits = sorted(
            {*task.node.traits.get_trait_names(), *assumed_traits}
        )
        enabled = objects.templates_for(task.context, node_traits)
        return cls(task, traits, user_steps or (), node_traits, enabled)

    def resolve(self, traits: Sequence[str]) -> aliases.Resolution:
        return aliases.resolve(traits, self.node_traits, self.enabled)

    @property
    def templates(self) -> list[steps.Template]:
        return self.resolve(self.traits).templates

    def plan(self, stage: str, any_instance: bool = False) -> planning.Plan:
        """Make the plan, and explain it in the debug log.

        :param stage: What the plan is for, as the log names it.
        :param any_instance: Ignore the node's present instance, and allow for
            the other templates that an instance may request.
        """
        resolution = self.resolve(self.traits)
        debug_log.decisions(self.task, stage, resolution.decisions)
        plan = planning.make(
            node_support.of(self.task, any_instance),
            resolution.templates,
            self.user_steps,
            not any_instance and _preserves_ephemeral(self.task.node),
            is_whole_request=not any_instance,
        )
        if not any_instance:
            plan = planning.with_restore_step(
                plan,
                bios_changes.to_restore(self.task, plan.steps),
                CONF.api.disallow_deploy_steps,
            )
        missing = [
            f'The node does not have the trait {trait}.'
            for trait in sorted(set(self.traits) - set(self.node_traits))
        ]
        plan = dataclasses.replace(
            plan, problems=missing + resolution.problems + plan.problems
        )
        debug_log.plan(self.task, stage, plan)
        return plan

    def pinned_problems(self) -> list[str]:
        """Describe what cannot be deployed while Ironic is pinned."""
        if not CONF.pin_release_version:
            return []
        problems = rules.refused_while_pinned(
            self.templates,
            self.resolve(self.traits).aliases,
            self.user_steps,
            raid.may_be_redfish(self.task.node.raid_interface),
        )
        problems += [
            f'Template {template.name}: {problem}'
            for template in self.templates
            for problem in rules.masked_secrets(template.steps)
        ]
        requested = [
            *(step for template in self.templates for step in template.steps),
            *self.user_steps,
        ]
        enabled = [step for step in requested if int(step['priority'])]
        if bios_changes.to_restore(self.task, enabled):
            problems.append(
                'Ironic is pinned for an upgrade, and BIOS settings that an '
                'earlier deploy changed have to be put back.'
            )
        return problems

    def unrequested_problems(self) -> list[str]:
        """Describe the node's other templates, if they fail its validation."""
        problems = list(self._check_unrequested())
        if problems and CONF.outfitter.unrequested_templates == 'warn':
            LOG.warning('Node %s: %s', self.task.node.uuid, ' '.join(problems))
            return []
        return problems

    def warnings(self) -> list[str]:
        """Describe the likely mistakes that do not stop this deploy."""
        known = {
            trait
            for template in self.enabled
            for trait in (template.name, *template.aliases)
        }
        unused = sorted(({*self.traits} & {*self.node_traits}) - known)
        return [
            *(f'The trait {trait} leads to no template.' for trait in unused),
            *self._check_unrequested(),
        ]

    def _check_unrequested(self) -> Iterator[str]:
        # Each is checked alone, because a node may have templates that
        # contradict each other, such as one for VMX on and one for VMX off.
        others = self.resolve(sorted(set(self.node_traits) - set(self.traits)))
        yield from others.problems
        node = node_support.of(self.task, any_instance=True)
        for template in others.templates:
            if template not in self.templates:
                plan = planning.make(node, [template], is_whole_request=False)
                for problem in plan.problems:
                    yield f'{problem} (The node has it enabled.)'


def _preserves_ephemeral(node: Any) -> bool:
    """Say whether a deploy now would be a rebuild that keeps that data."""
    preserve = node.instance_info.get('preserve_ephemeral')
    return node.provision_state != states.AVAILABLE and bool(
        strutils.bool_from_string(preserve)
    )
