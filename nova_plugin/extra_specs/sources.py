"""Loading the definitions: Nova's, ours and the operator's, in that order."""

from collections.abc import Iterator
import dataclasses
import functools
from importlib import metadata
import re
from typing import Any

from nova.api.validation.extra_specs import base

from nova_plugin.extra_specs import additions
from nova_plugin.extra_specs import corrections
from nova_plugin.extra_specs import rules
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.definitions import NOVA
from nova_plugin.extra_specs.definitions import Parameter

#: Stock's group names modules with ``register()``. The other names lists.
STOCK_GROUP = 'nova.api.extra_spec_validators'
GROUP = 'nova.extra_spec_validators'


@dataclasses.dataclass(frozen=True)
class Loaded:
    #: Of two that match a key, the earlier counts.
    definitions: list[Definition]
    #: What is wrong with each entry point that was left out.
    problems: list[str]


@functools.cache
def load() -> Loaded:
    stock: list[Definition] = []
    theirs: list[Definition] = []
    problems = []
    for group in (STOCK_GROUP, GROUP):
        points = metadata.entry_points(group=group)
        for point in sorted(points, key=lambda x: (x.name, x.value)):
            if point.module.startswith(f'{NOVA}.'):
                stock += _definitions(point, NOVA)
                continue
            try:
                theirs += list(_definitions(point, point.name))
            except Exception as exc:
                # It is somebody else's code, and may fail in any way.
                problems.append(
                    f'The extra spec definitions of the entry point '
                    f'"{point.name} = {point.value}" in {group} are broken, '
                    f'and were left out: {exc!r}'
                )
    by_name: dict[str, Definition] = {}
    for definition in (
        *corrections.corrected(stock),
        *additions.DEFINITIONS,
        *theirs,
    ):
        by_name.setdefault(definition.name, definition)
    return Loaded(list(by_name.values()), problems)


def _definitions(
    point: metadata.EntryPoint, source: str
) -> Iterator[Definition]:
    target = point.load()
    for item in target.register() if point.group == STOCK_GROUP else target:
        if isinstance(item, base.ExtraSpecValidator):
            item = _converted(item)
        if not (
            isinstance(item, Definition)
            and isinstance(item.rule, rules.Rule)
            and isinstance(item.description, str)
        ):
            raise TypeError(f'{item!r} is not a definition')
        definition = dataclasses.replace(item, source=source)
        # A fault is to show now, and not in the middle of a request.
        definition.regex.fullmatch('')
        definition.rule.examine('1')
        definition.rule.describe()
        yield definition


def _converted(validator: Any) -> Definition:
    return Definition(
        validator.name,
        validator.description,
        _rule(validator.value),
        {
            x['name']: Parameter(x['pattern'], x.get('description', ''))
            for x in validator.parameters
        },
        validator.deprecated,
    )


def _rule(value: dict[str, Any]) -> rules.Rule:
    if value['type'] is bool:
        return rules.Boolean()
    if value['type'] is int:
        return rules.Integer(value.get('min'), value.get('max'))
    if 'pattern' in value:
        return rules.Pattern(re.compile(value['pattern']))
    if 'enum' in value:
        return rules.Choice([str(x) for x in value['enum']])
    return rules.Text()
