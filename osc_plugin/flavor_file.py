"""Finding the flavors in a file, in whichever shape an operator keeps them."""

from collections.abc import Iterator, Mapping
import dataclasses
import re
from typing import BinaryIO

import yaml

from osc_plugin import documents
from osc_plugin.documents import BadFile
from osc_plugin.documents import Entries
from osc_plugin.documents import line_of

_SPECS = ('extra_specs', 'extra-specs', 'extraspecs', 'properties')
_SIZES = {
    'vcpus': ('vcpus', 'vcpu', 'cpus'),
    'ram': ('ram', 'memory_mb'),
    'disk': ('disk', 'root_gb'),
    'ephemeral': ('ephemeral', 'ephemeral_gb', 'os-flv-ext-data:ephemeral'),
    'swap': ('swap',),
}
# The API's own fields look like extra specs that are written inline.
_FIELDS = ('os-flv-', 'os-flavor-')
# These have extra specs or properties too.
_OTHERS = re.compile(
    r'(?<![a-z])(volume|share|image|aggregate|node)s?(?![a-z])'
)
_ANSIBLE_MODULES = ('openstack.cloud.', 'os_')
_UNSCOPED = ('group_policy', 'hide_hypervisor_id')
_HEAT_FLAVOR = 'OS::Nova::Flavor'
_PAIR = re.compile(r"([^=]+)='(.*?)'(?:, |$)")
_TAG = 'tag:yaml.org,2002:'


@dataclasses.dataclass(frozen=True)
class Flavor:
    name: str
    extra_specs: Mapping[str, str]
    #: Those of ``vcpus``, ``ram``, ``disk``, ``ephemeral`` and ``swap`` that
    #: are known.
    sizes: Mapping[str, int]


def read(file: BinaryIO) -> list[Flavor]:
    """Return a file's flavors, of which there is at least one.

    :raises BadFile: with the cause and the line.
    """
    finder = _Finder(documents.Document(file))
    try:
        flavors = finder.flavors()
    except RecursionError:
        raise BadFile('its aliases are nested too deeply.') from None
    if not flavors:
        raise BadFile(
            'no flavor was found. A flavor is a YAML or JSON mapping with '
            'extra_specs, or with ram and vcpus. Save the output of '
            '"openstack flavor list --long" with -f json or -f yaml.'
        )
    return flavors


class _Finder:
    def __init__(self, document: documents.Document) -> None:
        self._document = document
        self._seen: set[tuple[int, bool]] = set()
        self._found: dict[int, Flavor] = {}
        self._count = 0

    def flavors(self) -> list[Flavor]:
        for root in self._document.roots:
            self._visit(root, (), None)
        return list(self._found.values())

    def _visit(
        self, node: yaml.Node, path: tuple[str, ...], label: str | None
    ) -> None:
        """:param path: The keys that lead here. :param label: The last."""
        among_flavors = _is_about_flavors(path)
        if label and label.lower().endswith('flavors'):
            self._document.check_literal(node)
        # An alias is read once, or twice if it is used in and out of flavors.
        if (id(node), among_flavors) in self._seen:
            return
        self._seen.add((id(node), among_flavors))
        before = len(self._found)
        if isinstance(node, yaml.SequenceNode):
            items = node.value
            for item in items:
                self._visit(item, path, None)
        elif isinstance(node, yaml.MappingNode):
            rest = self._take(node, path, label)
            items = list(rest.values())
            for key, value in rest.items():
                self._visit(value, (*path, key.lower()), key)
        else:
            return
        # Where its neighbours are flavors, a template may stand for one.
        is_collection = label and label.lower().endswith('flavors')
        if is_collection or (
            isinstance(node, yaml.SequenceNode)
            and len(self._found) > before
            and any(id(x) in self._found for x in items)
        ):
            for item in items:
                self._document.check_literal(item)

    def _take(
        self, node: yaml.Node, path: tuple[str, ...], label: str | None
    ) -> Entries:
        """Keep a mapping if it is a flavor. Return what may hold others."""
        entries = self._document.entries(node)
        kind = _scalar(entries.get('type'))
        if kind and kind.startswith('OS::') and 'properties' in entries:
            if kind != _HEAT_FLAVOR:
                return entries if kind == 'OS::Heat::ResourceGroup' else {}
            entries = self._mapping(entries['properties'], 'properties')
        elif not _is_flavor(entries, path, label):
            return entries
        rest = {x: y for x, y in entries.items() if x.lower() not in _SPECS}
        for key, value in rest.items():
            if isinstance(value, yaml.MappingNode) and len(rest) == len(
                entries
            ):
                within = self._document.entries(value)
                if _inline(within) and not _is_sized(within):
                    raise BadFile(
                        f'are these extra specs? Put them under extra_specs, '
                        f'and not {key}.',
                        line_of(value),
                    )
        self._keep(node, entries, label)
        # A mapping of shared values can look like a flavor, and have many.
        return {
            x: y
            for x, y in rest.items()
            if not isinstance(y, yaml.ScalarNode)
            or x.lower().endswith('flavors')
        }

    def _keep(
        self, node: yaml.Node, entries: Entries, label: str | None
    ) -> None:
        fields = {x.lower(): y for x, y in entries.items()}
        if 'VCPUs' in entries and 'properties' not in fields:
            raise BadFile(
                'this list has no extra specs. Make it with --long.',
                line_of(node),
            )
        names = (_scalar(fields.get(x)) for x in ('name', 'id'))
        self._found[id(node)] = Flavor(
            next(filter(None, names), label or f'line {line_of(node)}'),
            self._specs(node, entries),
            dict(self._sizes(fields)),
        )

    def _specs(self, node: yaml.Node, entries: Entries) -> dict[str, str]:
        holders = [x for x in entries if x.lower() in _SPECS]
        if len(holders) > 1:
            raise BadFile(
                f'this flavor has both {" and ".join(holders)}. Keep one.',
                line_of(node),
            )
        specs = {x: self._value(x, entries[x]) for x in _inline(entries)}
        for holder in holders:
            for key, value in self._pairs(entries[holder], holder):
                if specs.setdefault(key, value) != value:
                    raise BadFile(
                        f'{key!r} has two values. Remove one.',
                        line_of(entries[holder]),
                    )
        self._count += len(specs)
        if self._count > documents.MAX_ENTRIES:
            raise BadFile(
                f'it has over {documents.MAX_ENTRIES:,} extra specs.',
                line_of(node),
            )
        return specs

    def _pairs(
        self, node: yaml.Node, holder: str
    ) -> Iterator[tuple[str, str]]:
        self._document.check_literal(node)
        if isinstance(node, yaml.SequenceNode):
            # These are the arguments of --property.
            for item in node.value:
                self._document.check_literal(item)
                key, equals, value = (_scalar(item) or '').partition('=')
                if not equals:
                    raise BadFile('this is not key=value.', line_of(item))
                yield key, value
        elif isinstance(node, yaml.ScalarNode):
            # Older clients print a flavor's properties as one string.
            text, position = _scalar(node) or '', 0
            while position < len(text):
                if not (pair := _PAIR.match(text, position)):
                    raise BadFile(f'{holder} is no mapping.', line_of(node))
                yield pair[1], pair[2]
                position = pair.end()
        else:
            for key, _ in node.value:
                if key.tag != f'{_TAG}merge':
                    self._document.check_literal(key)
            for name, item in self._mapping(node, holder).items():
                yield name, self._value(name, item)

    def _mapping(self, node: yaml.Node, name: str) -> Entries:
        self._document.check_literal(node)
        if not isinstance(node, yaml.MappingNode):
            raise BadFile(f'{name} is no mapping.', line_of(node))
        return self._document.entries(node)

    def _value(self, key: str, node: yaml.Node) -> str:
        """Return the text that Nova would be sent."""
        self._document.check_literal(node)
        text = _scalar(node)
        if text is None:
            raise BadFile(
                f'{key!r} has no text or number for its value.', line_of(node)
            )
        if node.tag in (f'{_TAG}int', f'{_TAG}float'):
            try:
                number = str(yaml.safe_load(text))
            except (ValueError, yaml.YAMLError):
                number = 'a number'
            if number != text:
                raise BadFile(
                    f'YAML reads {text[:40]} as {number[:40]}. Quote it, or '
                    f'write the number plainly.',
                    line_of(node),
                )
        return text

    def _sizes(self, fields: Entries) -> Iterator[tuple[str, int]]:
        for size, names in _SIZES.items():
            node = next((fields[x] for x in names if x in fields), None)
            if (
                node is None
                or _scalar(node) == ''
                or node.tag == f'{_TAG}null'
            ):
                continue
            text = self._value(size, node)
            text = text.removesuffix('.0')
            if not re.fullmatch(r'[0-9]{1,9}', text):
                raise BadFile(
                    f'{size} is {text[:40]!r}, and not a whole number.',
                    line_of(node),
                )
            if int(text):
                yield size, int(text)


def _scalar(node: yaml.Node | None) -> str | None:
    if isinstance(node, yaml.ScalarNode) and node.tag != f'{_TAG}null':
        return str(node.value)
    return None


def _inline(entries: Entries) -> list[str]:
    return [
        x
        for x in entries
        if x in _UNSCOPED or (':' in x and not x.lower().startswith(_FIELDS))
    ]


def _is_sized(entries: Entries) -> bool:
    keys = {x.lower() for x in entries}
    return all(keys & set(_SIZES[x]) for x in ('ram', 'vcpus'))


def _is_about_flavors(path: tuple[str, ...]) -> bool:
    return any('flavor' in x for x in path)


def _is_flavor(
    entries: Entries, path: tuple[str, ...], label: str | None
) -> bool:
    holders = {x.lower() for x in entries} & set(_SPECS)
    has_specs = bool(holders or _inline(entries))
    if _is_sized(entries) and has_specs:
        return True
    if _is_about_flavors(path):
        return has_specs or _is_sized(entries)
    # A mapping's own label may be a flavor's name, which can be anything.
    is_name = label and path[1:] and not label.startswith(_ANSIBLE_MODULES)
    if any(map(_OTHERS.search, path[:-1] if is_name else path)):
        return False
    if _is_sized(entries) or holders - {'properties'}:
        return True
    return not path and 'name' in map(str.lower, entries) and has_specs
