"""Which template each of a node's traits leads to."""

from collections.abc import Collection, Iterable, Sequence
import dataclasses

from ironic_plugin.plan.steps import Template


@dataclasses.dataclass(frozen=True)
class Resolution:
    #: The templates that the traits lead to, sorted by name, without repeats.
    templates: list[Template]
    #: A message for each trait that leads to several templates.
    problems: list[str]
    #: The traits that are aliases, which upstream Ironic would ignore.
    aliases: list[str]
    #: For the debug log: what each trait led to, and why.
    decisions: list[str]


def resolve(
    traits: Iterable[str],
    node_traits: Collection[str],
    templates: Sequence[Template],
) -> Resolution:
    """Find the templates that have these traits as their names or aliases.

    If several templates match one trait, the trait leads to the template whose
    name the node also has as a trait.
    """
    found, problems, aliases, decisions = {}, [], [], []
    for trait in sorted(set(traits)):
        matching = [
            template
            for template in templates
            if trait in (template.name, *template.aliases)
        ]
        if any(template.name != trait for template in matching):
            aliases.append(trait)
        chosen = [
            template for template in matching if template.name in node_traits
        ] or matching
        if len(chosen) > 1:
            problems.append(
                f'The trait {trait} leads to the templates {_names(chosen)}. '
                f'Give the node the name of exactly one of them as a trait.'
            )
        elif chosen:
            found[chosen[0].name] = chosen[0]
            decisions.append(_explain(trait, chosen[0], matching))
        else:
            decisions.append(f'Trait {trait} leads to no template.')
    by_name = [found[name] for name in sorted(found)]
    return Resolution(by_name, problems, aliases, decisions)


def _explain(
    trait: str, chosen: Template, matching: Sequence[Template]
) -> str:
    how = 'its name' if trait == chosen.name else 'its alias'
    decision = f'Trait {trait} leads to template {chosen.name}, as {how}.'
    if len(matching) > 1:
        decision += (
            f' Of {_names(matching)}, which share the trait, the node has '
            f'only this name as a trait.'
        )
    return decision


def _names(templates: Iterable[Template]) -> str:
    return ' and '.join(sorted(template.name for template in templates))
