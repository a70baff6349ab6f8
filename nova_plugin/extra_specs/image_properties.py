"""The image properties that Nova reads, from ``ImageMetaProps``."""

import dataclasses
from typing import Any

from nova.objects import fields
from nova.objects import image_meta

from nova_plugin import upstream
from nova_plugin.extra_specs import rules
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.definitions import NOVA
from nova_plugin.extra_specs.definitions import Parameter
from nova_plugin.extra_specs.registry import Registry


@dataclasses.dataclass(frozen=True)
class _DescribedText(rules.Text):
    """Text whose format is only described here. Nova checks it at boot."""

    description: str

    def describe(self) -> str:
        return self.description


_NODE = {'num': Parameter('[0-9]+', "The guest's NUMA node, counted from 0.")}
# Each of these fields is filled from several properties.
_COMPOUND_FIELDS = {
    'hw_numa_cpus': ('hw_numa_cpus.{num}', rules.CpuList(), _NODE),
    'hw_numa_mem': ('hw_numa_mem.{num}', rules.Integer(1), _NODE),
    'traits_required': (
        'trait:{trait}',
        rules.Choice(['required']),
        {'trait': Parameter('[A-Z0-9_]+', 'A trait that the host must have.')},
    ),
}
_RULES_BY_FIELD_TYPE = {
    fields.FlexibleBooleanField: rules.Boolean(),
    fields.IntegerField: rules.Integer(),
    fields.ListOfDictOfNullableStringsField: _DescribedText(
        'a list of objects'
    ),
    fields.UUIDField: _DescribedText('a UUID'),
    fields.VersionPredicateField: _DescribedText('a range such as >=6.0,<9'),
}


def definitions(registry: Registry) -> list[Definition]:
    """Define each property, and refer to the equivalent extra spec."""
    upstream.IMAGE_PROPERTIES.check()
    return [
        _definition(registry, name, field)
        for name, field in sorted(image_meta.ImageMetaProps.fields.items())
    ]


def _definition(registry: Registry, field_name: str, field: Any) -> Definition:
    name, rule, parameters = _COMPOUND_FIELDS.get(
        field_name, (field_name, _rule(field), {})
    )
    sentences = []
    spec = registry.named(name.replace('_', ':', 1))
    if spec and spec.name.startswith(('hw:', 'os:')):
        sentences.append(f'A flavor asks for the same with ``{spec.name}``.')
        if isinstance(spec.rule, (rules.CpuList, rules.PageSize)):
            rule = spec.rule
    sentences += [
        f'Nova also reads it from ``{old}``.'
        for old, new in image_meta.ImageMetaProps._legacy_property_map.items()
        if new == name
    ]
    return Definition(name, ' '.join(sentences), rule, parameters, source=NOVA)


def _rule(field: Any) -> rules.Rule:
    if isinstance(field, fields.BaseEnumField):
        return rules.Choice([str(value) for value in field.valid_values])
    return _RULES_BY_FIELD_TYPE.get(type(field), rules.Text())
