"""Which nodes would lose a template if it were changed or deleted."""

from collections.abc import Collection, Iterable, Sequence
import dataclasses
import shlex

from ironic_plugin.plan import aliases
from ironic_plugin.plan.steps import Template

_MAX_COMMANDS = 5


@dataclasses.dataclass(frozen=True)
class Node:
    uuid: str
    resource_class: str | None
    traits: Collection[str]


def why_refused(
    before: Template,
    after: Template | None,
    others: Sequence[Template],
    nodes: Iterable[Node],
) -> str | None:
    """Explain which nodes' traits would no longer lead to a template, if any.

    :param after: The template as it would be, or None if it is to be deleted.
    :param others: The templates that share a name or an alias with it.
    """
    count = 0
    lost: set[str] = set()
    commands: set[tuple[bool, str]] = set()
    for node in nodes:
        traits = _traits_leading_to(before, others, node)
        if after:
            traits -= _traits_leading_to(after, others, node)
        count += bool(traits)
        lost |= traits
        # An alias is removed first: without the name it could be ambiguous.
        commands.update(
            (trait == before.name, _removal_command(trait, node))
            for trait in traits
        )
    if not count:
        return None
    listed = [f'"{command}"' for _, command in sorted(commands)]
    if (more := len(listed) - _MAX_COMMANDS) > 0:
        listed[_MAX_COMMANDS:] = [f'and {more} more like them']
    return (
        f'{count} {"node has" if count == 1 else "nodes have"} the trait '
        f'{" or ".join(sorted(lost))}, and would deploy without the template '
        f'{before.name}. First run: {", ".join(listed)}.'
    )


def _traits_leading_to(
    template: Template, others: Sequence[Template], node: Node
) -> set[str]:
    """Return the node's traits that lead to this template."""
    return {
        trait
        for trait in {template.name, *template.aliases} & {*node.traits}
        if aliases.resolve([trait], node.traits, [template, *others]).templates
        == [template]
    }


def _removal_command(trait: str, node: Node) -> str:
    if not node.resource_class:
        return f'openstack baremetal node remove trait {node.uuid} {trait}'
    return (
        f'openstack baremetal deploy template disable {trait} '
        f'--resource-class {shlex.quote(node.resource_class)}'
    )
