"""A Sphinx extension that documents extra specs and image properties.

It adds the directives ``extra-specs`` and ``image-properties``, and the roles
``extra-spec`` and ``image-property``.
"""

from collections.abc import Iterator, Sequence
import functools
import re
import textwrap
from typing import Any

from docutils import nodes
from sphinx import application
from sphinx import roles
from sphinx.util import docutils
from sphinx.util import logging

from nova_plugin.extra_specs import image_properties
from nova_plugin.extra_specs import markup
from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import sources
from nova_plugin.extra_specs.definitions import Definition

LOG = logging.getLogger(__name__)

_SPEC, _PROPERTY = 'extra-spec', 'image-property'


@functools.cache
def _registry() -> registry.Registry:
    loaded = sources.load()
    for problem in loaded.problems:
        LOG.warning('%s', problem)
    return registry.Registry(loaded.definitions)


@functools.cache
def _definitions(kind: str) -> Sequence[Definition]:
    if kind == _PROPERTY:
        return image_properties.definitions(_registry())
    return sorted(
        _registry().definitions, key=lambda definition: definition.name
    )


class _Listing(docutils.SphinxDirective):
    """Describes every definition, or those that start with an argument."""

    kind: str
    optional_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        prefixes = tuple(' '.join(self.arguments).split()) or ('',)
        chosen = [
            definition
            for definition in _definitions(self.kind)
            if definition.name.startswith(prefixes)
        ]
        for prefix in prefixes:
            if not any(
                definition.name.startswith(prefix) for definition in chosen
            ):
                raise self.error(f'No {self.kind} starts with {prefix!r}.')
        return self.parse_text_to_nodes(
            '\n'.join(
                f'.. {self.kind}:: {definition.name}\n\n'
                + textwrap.indent('\n'.join(_body(definition)), '   ')
                + '\n'
                for definition in chosen
            )
        )


class _ExtraSpecs(_Listing):
    kind = _SPEC


class _ImageProperties(_Listing):
    kind = _PROPERTY


def _body(definition: Definition) -> Iterator[str]:
    yield markup.without_roles(definition.description)
    yield ''
    if values := definition.rule.schema().get('enum'):
        literals = (f'``{value}``' for value in values if value)
        yield f':Value: {", ".join(literals)}'
    else:
        yield f':Value: {_escaped(definition.rule.describe())}'
    for name, parameter in definition.parameters.items():
        text = (
            markup.without_roles(parameter.description)
            or f'``{parameter.pattern}``'
        )
        yield f':{{{name}}}: {" ".join(text.split())}'
    if definition.deprecated:
        replacement = definition.replacement
        yield ':Status: Deprecated.' + (
            f' Use {_link(replacement)}.' if replacement else ''
        )
    if definition.drivers:
        yield f':Drivers: {", ".join(definition.drivers)}'
    if definition.requires:
        yield f':Needs: {", ".join(map(_link, definition.requires))}'


def _link(name: str) -> str:
    # The manual may not list that spec, so this role allows a dangling link.
    return f':any-{_SPEC}:`{name}`'


def _escaped(text: str) -> str:
    return re.sub(r'[\\*`|_]', r'\\\g<0>', text)


class _Reference(roles.XRefRole):
    """Links a key, such as ``hw:numa_cpus.0``, to its definition."""

    def __init__(self, kind: str, warn_dangling: bool = True) -> None:
        super().__init__(warn_dangling=warn_dangling)
        self._kind = kind

    def process_link(
        self,
        env: Any,
        refnode: nodes.Element,
        has_explicit_title: bool,
        title: str,
        target: str,
    ) -> tuple[str, str]:
        refnode['reftype'] = self._kind
        if self._kind == _SPEC:
            found = _registry().named(target)
        else:
            matching = (
                definition
                for definition in _definitions(_PROPERTY)
                if definition.regex.fullmatch(target)
            )
            found = next(matching, None)
        return title, found.name if found else target


def setup(app: application.Sphinx) -> dict[str, Any]:
    for kind, listing, name in (
        (_SPEC, _ExtraSpecs, 'extra-specs'),
        (_PROPERTY, _ImageProperties, 'image-properties'),
    ):
        app.add_object_type(kind, kind)
        app.add_role_to_domain('std', kind, _Reference(kind), override=True)
        app.add_directive(name, listing)
    app.add_role_to_domain('std', f'any-{_SPEC}', _Reference(_SPEC, False))
    return {'parallel_read_safe': True, 'parallel_write_safe': True}
