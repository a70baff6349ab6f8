"""Loading the definitions: Nova's, Outfitter's and the operator's."""

from collections.abc import Iterator
import dataclasses
import functools
from importlib import metadata
import re
from typing import Any

from nova.api.validation.extra_specs import base
from oslo_log import log as logging
from stevedore import extension

from nova_plugin.extra_specs import additions
from nova_plugin.extra_specs import corrections
from nova_plugin.extra_specs import rules
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.definitions import NOVA
from nova_plugin.extra_specs.definitions import Parameter

LOG = logging.getLogger(__name__)

#: Upstream Nova's entry point group, of modules that have ``register()``.
NOVA_GROUP = 'nova.api.extra_spec_validators'
#: The specification's entry point group, of lists of definitions.
GROUP = 'nova.extra_spec_validators'


@dataclasses.dataclass(frozen=True)
class Loaded:
    #: Of two definitions that match a key, the earlier applies.
    definitions: list[Definition]
    #: What is wrong with each entry point that was left out.
    problems: list[str]


# Before 2026.1, stevedore's classes take no type parameter.
class _Manager(extension.ExtensionManager):  # type: ignore[type-arg]
    """Reads the definitions as part of loading, into each extension's obj.

    So a bad definition goes to the same callback as a failed import.
    """

    def _load_one_plugin(
        self, ep: metadata.EntryPoint, *args: Any, **kwargs: Any
    ) -> 'extension.Extension[Any]':
        try:
            plugin = ep.load()
            definitions = list(_read(ep, plugin))
        except AssertionError as exc:
            # stevedore would let this one through, and stop the API.
            raise ValueError(f'An assertion failed: {exc}') from exc
        return extension.Extension(ep.name, ep, plugin, definitions)


@functools.cache
def load() -> Loaded:
    from_nova: list[Definition] = []
    from_operator: list[Definition] = []
    problems = []

    def on_failure(
        _: object, entry_point: metadata.EntryPoint, error: BaseException
    ) -> None:
        if _is_novas(entry_point):
            raise error
        problems.append(
            f'The extra spec definitions of the entry point '
            f'"{entry_point.name} = {entry_point.value}" in '
            f'{entry_point.group} are broken, and were left out: {error!r}'
        )

    for group in (NOVA_GROUP, GROUP):
        manager = _Manager(group, on_load_failure_callback=on_failure)
        for loaded in sorted(
            manager, key=lambda item: (item.name, item.entry_point_target)
        ):
            if _is_novas(loaded.entry_point):
                from_nova += loaded.obj or ()
            else:
                from_operator += loaded.obj or ()

    by_name: dict[str, Definition] = {}
    for definition in (
        *corrections.apply(from_nova),
        *additions.DEFINITIONS,
        *from_operator,
    ):
        first = by_name.setdefault(definition.name, definition)
        # Nova itself lists one of its definitions twice.
        if first is not definition and definition.source != NOVA:
            LOG.debug(
                'Ignoring the definition of %s from %s, because %s has '
                'already defined it.',
                definition.name,
                definition.source,
                first.source,
            )
    return Loaded(list(by_name.values()), sorted(problems))


def _is_novas(entry_point: metadata.EntryPoint) -> bool:
    return entry_point.value.startswith(f'{NOVA}.')


def _read(
    entry_point: metadata.EntryPoint, plugin: Any
) -> Iterator[Definition]:
    source = NOVA if _is_novas(entry_point) else entry_point.name
    items = plugin.register() if entry_point.group == NOVA_GROUP else plugin
    for item in items:
        if isinstance(item, base.ExtraSpecValidator):
            item = _from_validator(item)
        if not (
            isinstance(item, Definition)
            and isinstance(item.rule, rules.Rule)
            and isinstance(item.description, str)
        ):
            raise TypeError(f'{item!r} is not a definition')
        definition = dataclasses.replace(item, source=source)
        # Use it once, so that it fails at start-up and not during a request.
        definition.regex.fullmatch('')
        definition.rule.examine('1')
        definition.rule.describe()
        yield definition


def _from_validator(validator: Any) -> Definition:
    return Definition(
        validator.name,
        validator.description,
        _rule(validator.value),
        {
            parameter['name']: Parameter(
                parameter['pattern'], parameter.get('description', '')
            )
            for parameter in validator.parameters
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
        return rules.Choice([str(choice) for choice in value['enum']])
    return rules.Text()
