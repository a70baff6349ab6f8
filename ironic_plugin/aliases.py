"""Which template each of a node's traits leads to."""

from collections.abc import Collection, Iterable, Sequence
import dataclasses

from ironic_plugin.steps import Template


@dataclasses.dataclass(frozen=True)
class Resolution:
    #: By name, and each once.
    templates: list[Template]
    #: What is wrong with each trait that leads to several.
    problems: list[str]
    #: The traits that are only aliases, and so mean nothing to stock.
    aliases: list[str]


def resolve(
    traits: Iterable[str],
    node_traits: Collection[str],
    templates: Sequence[Template],
) -> Resolution:
    """Of several templates, a trait means the one whose name the node has."""
    found, problems, aliases = {}, [], []
    for trait in sorted(set(traits)):
        led_to = [x for x in templates if trait in (x.name, *x.aliases)]
        if any(x.name != trait for x in led_to):
            aliases.append(trait)
        settled = [x for x in led_to if x.name in node_traits] or led_to
        if len(settled) > 1:
            problems.append(
                f'The trait {trait} leads to the templates '
                f'{" and ".join(sorted(x.name for x in settled))}. Give the '
                f'node the name of exactly one of them as a trait.'
            )
        elif settled:
            found[settled[0].name] = settled[0]
    return Resolution([found[x] for x in sorted(found)], problems, aliases)
