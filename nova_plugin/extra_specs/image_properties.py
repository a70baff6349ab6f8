"""The image properties that Nova reads, from ``ImageMetaProps``."""

import dataclasses
from typing import Any

from nova.objects import fields
from nova.objects import image_meta

from nova_plugin import upstream
from nova_plugin.extra_specs import registry as registries
from nova_plugin.extra_specs import rules
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.definitions import Parameter


@dataclasses.dataclass(frozen=True)
class _Described(rules.Text):
    """Text of a kind that is named here, and checked by Nova at boot."""

    description: str

    def describe(self) -> str:
        return self.description


_NODE = {'num': Parameter('[0-9]+', "The guest's NUMA node, counted from 0.")}
# Each of these fields is filled from several properties.
_GATHERED = {
    'hw_numa_cpus': ('hw_numa_cpus.{num}', rules.CpuList(), _NODE),
    'hw_numa_mem': ('hw_numa_mem.{num}', rules.Integer(1), _NODE),
    'traits_required': (
        'trait:{trait}',
        rules.Choice(['required']),
        {'trait': Parameter('[A-Z0-9_]+', 'A trait that the host must have.')},
    ),
}
_KINDS = {
    fields.FlexibleBooleanField: rules.Boolean(),
    fields.IntegerField: rules.Integer(),
    fields.ListOfDictOfNullableStringsField: _Described('a list of objects'),
    fields.UUIDField: _Described('a UUID'),
    fields.VersionPredicateField: _Described('a range such as >=6.0,<9'),
}


def definitions(registry: registries.Registry) -> list[Definition]:
    """Define each property. The registry gives its twin among extra specs."""
    upstream.IMAGE_PROPERTIES.check()
    found = image_meta.ImageMetaProps.fields
    return [_definition(registry, x, found[x]) for x in sorted(found)]


def _definition(
    registry: registries.Registry, field_name: str, field: Any
) -> Definition:
    name, rule, parameters = _GATHERED.get(
        field_name, (field_name, _rule(field), {})
    )
    sentences = []
    twin = registry.named(name.replace('_', ':', 1))
    if twin and twin.name.startswith(('hw:', 'os:')):
        sentences.append(f'A flavor asks for the same with ``{twin.name}``.')
        if isinstance(twin.rule, (rules.CpuList, rules.PageSize)):
            rule = twin.rule
    sentences += [
        f'Nova also reads it from ``{old}``.'
        for old, new in image_meta.ImageMetaProps._legacy_property_map.items()
        if new == name
    ]
    return Definition(
        name, ' '.join(sentences), rule, parameters, source='nova'
    )


def _rule(field: Any) -> rules.Rule:
    if isinstance(field, fields.BaseEnumField):
        return rules.Choice([str(x) for x in field.valid_values])
    return _KINDS.get(type(field), rules.Text())
