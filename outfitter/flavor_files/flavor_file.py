"""Finding the flavors in a file, in whichever shape an operator keeps them."""

from collections.abc import Iterator
import itertools
import re
import sys
from typing import BinaryIO

import yaml

from outfitter.flavor_files import documents
from outfitter.flavor_files import loose_specs
from outfitter.flavor_files import named_sets
from outfitter.flavor_files import spec_names
from outfitter.flavor_files import spec_reader
from outfitter.flavor_files.documents import Entries
from outfitter.flavor_files.documents import text_of
from outfitter.flavor_files.flavors import Fields
from outfitter.flavor_files.flavors import Flavor
from outfitter.yaml_files import BadFile
from outfitter.yaml_files import line_of

_EXTRA_SPECS = ('extra_specs', 'extra-specs', 'extraspecs')
_SPECS = (*_EXTRA_SPECS, 'properties')
_SIZES = {
    'vcpus': ('vcpus', 'vcpu', 'cpus'),
    'ram': ('ram', 'memory_mb'),
    'disk': ('disk', 'root_gb'),
    'ephemeral': ('ephemeral', 'ephemeral_gb', 'os-flv-ext-data:ephemeral'),
    'swap': ('swap',),
}
# The API's own fields look like extra specs that are written inline.
_API_FIELD_PREFIXES = ('os-flv-', 'os-flavor-')
_ANSIBLE_MODULES = ('openstack.cloud.', 'os_')
# Where a Kubernetes object has the flavor that it describes.
_OBJECT_FIELDS = ('spec', 'resource', 'forProvider')
_LABEL = re.compile(r'[A-Za-z][\w.-]*')
_REFERS_TO_SET = re.compile('spec|propert|profile|set|base|inherit|extend')
_HEAT_FLAVOR = 'OS::Nova::Flavor'


class NoFlavor(BadFile):
    """A file is YAML or JSON, but is about something else."""


def read_path(path: str) -> list[Flavor]:
    """Read a file, or standard input for ``-``.

    :raises BadFile:
    """
    try:
        if path == '-':
            return read(sys.stdin.buffer)
        with open(path, 'rb') as file:
            return read(file)
    except OSError as exc:
        raise BadFile(f'{exc.strerror}.') from exc


def read(file: BinaryIO) -> list[Flavor]:
    """Return a file's flavors, of which there is at least one.

    Each set of extra specs that belongs to no flavor, and each template in
    place of a flavor, is returned as a flavor with no sizes.

    :raises BadFile: with the cause and the line.
    """
    try:
        document = documents.Document(file)
        reader = spec_reader.SpecReader(document)
        flavors = _Finder(document, reader).flavors()
        search = loose_specs.Search(document, reader)
        flavors += search.spec_sets()
        flavors = named_sets.resolve(
            flavors, lambda added: reader.count(added, document.roots[0])
        )
    except RecursionError:
        raise BadFile('its aliases are nested too deeply.') from None
    if not (flavors or search.unreadable):
        raise NoFlavor(
            'no flavor was found. A flavor is a YAML or JSON mapping with '
            'extra_specs, or with ram and vcpus. Save the output of '
            '"openstack flavor list --long" with -f json or -f yaml.'
        )
    if search.unreadable:
        raise BadFile(
            'this text has extra specs, which cannot be read from it. Put '
            'them under extra_specs, or check the flavors in the cloud.',
            line_of(search.unreadable[0]),
        )
    return flavors


class _Finder:
    """Walks a document, and collects the mappings that are flavors."""

    def __init__(
        self, document: documents.Document, reader: spec_reader.SpecReader
    ) -> None:
        self._document = document
        self._reader = reader
        self._seen: set[tuple[int, bool]] = set()
        self._found: dict[int, Flavor] = {}
        self._own_specs: dict[int, Fields] = {}
        self._templates: list[Flavor] = []
        # The name of the Kubernetes object that the document is, if it is one.
        self._object_name: str | None = None

    def flavors(self) -> list[Flavor]:
        for root in self._document.roots:
            self._object_name = self._name_in_metadata(root)
            self._visit(root, (), None)
        return [*self._found.values(), *self._templates]

    def _name_in_metadata(self, root: yaml.Node) -> str | None:
        node: yaml.Node | None = root
        for key in ('metadata', 'name'):
            if not isinstance(node, yaml.MappingNode):
                return None
            node = self._document.entries(node).get(key)
        return text_of(node)

    def _note_template(self, node: yaml.Node, label: str | None) -> None:
        if (
            documents.is_template(node)
            and id(node) not in self._found
            and not self._reader.has_read_template(node)
        ):
            specs = self._reader.read_template(node)
            self._templates.append(
                Flavor.of_loose_specs(label or 'flavors', specs, line_of(node))
            )

    def _visit(
        self, node: yaml.Node, path: tuple[str, ...], label: str | None
    ) -> None:
        """Collect the flavors in a node.

        :param path: The keys that lead to the node, in lower case.
        :param label: The node's own key, if it is a value in a mapping.
        """
        among_flavors = _is_about_flavors(path)
        if label and label.lower().endswith('flavors'):
            self._note_template(node, label)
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
            rest = self._read_mapping(node, path, label)
            items = list(rest.values())
            outside = len(self._found)
            for key, value in rest.items():
                self._visit(value, (*path, key.lower()), key)
            if (within := len(self._found) - outside) > 0:
                latest = itertools.islice(reversed(self._found), within)
                self._apply_shared_specs(node, path, list(latest))
        else:
            return
        # Among flavors, a template expression may stand for another flavor.
        is_collection = label and label.lower().endswith('flavors')
        if is_collection or (
            isinstance(node, yaml.SequenceNode)
            and len(self._found) > before
            and any(id(item) in self._found for item in items)
        ):
            for item in items:
                self._note_template(item, label)

    def _read_mapping(
        self, node: yaml.Node, path: tuple[str, ...], label: str | None
    ) -> Entries:
        """Add a mapping if it is a flavor. Return the entries to search."""
        entries = self._document.entries(node)
        kind = documents.heat_type(entries)
        if kind == _HEAT_FLAVOR:
            entries = self._heat_properties(entries['properties'])
        elif kind == 'OS::Heat::ResourceGroup':
            return entries
        elif kind:
            # A nested template may take a flavor's fields as its parameters.
            return {} if kind.startswith('OS::') else entries
        elif self._document.is_heat_declaration(node) or not _is_flavor(
            entries, path, label
        ):
            return entries
        elif self._has_named_sets(entries):
            # These sets belong to no flavor, so loose_specs reads them.
            return _without_specs(entries)
        rest = _without_specs(entries)
        has_specs_key = len(rest) < len(entries)
        for key, value in rest.items():
            if isinstance(value, yaml.MappingNode) and not has_specs_key:
                within = self._document.entries(value)
                if _inline_spec_keys(within) and not _has_sizes(within):
                    raise BadFile(
                        f'are these extra specs? Put them under extra_specs, '
                        f'and not {key}.',
                        line_of(value),
                    )
        self._add_flavor(node, entries, label)
        # A mapping of shared values can look like a flavor, and hold flavors.
        return {
            key: value
            for key, value in rest.items()
            if not isinstance(value, yaml.ScalarNode)
            or key.lower().endswith('flavors')
        }

    def _add_flavor(
        self, node: yaml.Node, entries: Entries, label: str | None
    ) -> None:
        fields = {key.lower(): value for key, value in entries.items()}
        if 'VCPUs' in entries and 'properties' not in fields:
            raise BadFile(
                'this list has no extra specs. Make it with --long.',
                line_of(node),
            )
        names = (
            *(text_of(fields.get(key)) for key in ('name', 'id')),
            self._object_name if label in _OBJECT_FIELDS else None,
            label,
        )
        named = {
            word: line_of(fields[key])
            for key in fields.keys() & set(_SPECS)
            for word in _words(fields[key])
        }
        specs = self._own_specs[id(node)] = self._specs(
            node, _without_specs(entries) if named else entries
        )
        sizes = _size_fields(fields)
        for size in sizes.keys() & {'vcpus', 'ram'} if specs else ():
            if text_of(sizes[size]) == '0':
                raise BadFile(
                    f'{size} is 0, and Nova needs at least 1.',
                    line_of(sizes[size]),
                )
        self._found[id(node)] = Flavor(
            next(filter(None, names), f'line {line_of(node)}'),
            {},
            dict(self._sizes(sizes)),
            line=line_of(node),
            lines={size: line_of(value) for size, value in sizes.items()},
            labels=[label] if label else [],
            named_sets=named,
            words=[
                word
                for key, value in fields.items()
                if _REFERS_TO_SET.search(key) and ':' not in key
                for word in _words(value)
            ],
        ).with_defaults(specs)

    def _specs(self, node: yaml.Node, entries: Entries) -> Fields:
        holders = [key for key in entries if key.lower() in _SPECS]
        if len(holders) > 1:
            raise BadFile(
                f'this flavor has both {" and ".join(holders)}. Keep one.',
                line_of(node),
            )
        inline = {key: entries[key] for key in _inline_spec_keys(entries)}
        if not holders:
            return self._reader.read_entries(inline)
        return self._reader.read(entries[holders[0]], holders[0], inline)

    def _has_named_sets(self, entries: Entries) -> bool:
        """Recognize ``extra_specs`` that holds sets of specs, by name."""
        if _has_sizes(entries) or 'name' in entries:
            return False
        return any(
            isinstance(value, yaml.MappingNode)
            and not documents.is_computed(value)
            for key, holder in entries.items()
            if key.lower() in _EXTRA_SPECS
            and isinstance(holder, yaml.MappingNode)
            for value in self._document.entries(holder).values()
        )

    def _apply_shared_specs(
        self, node: yaml.Node, path: tuple[str, ...], members: list[int]
    ) -> None:
        """Give a mapping's extra specs to the flavors within it."""
        entries = self._document.entries(node)
        if id(node) in self._found:
            shared = self._own_specs[id(node)]
        elif self._has_shared_properties(entries, path):
            shared = self._specs(node, entries)
        else:
            return
        inherited: set[str] = set()
        for member in members:
            flavor = self._found[member]
            self._reader.count(len(shared), node)
            inherited |= shared.keys() - flavor.extra_specs.keys()
            self._found[member] = flavor.with_defaults(shared)
        if _has_sizes(entries):
            return
        # A spec that every flavor overrides is still checked.
        if overridden := shared.keys() - inherited:
            self._found[id(node)] = Flavor.of_loose_specs(
                f'line {line_of(node)}',
                {key: shared[key] for key in shared if key in overridden},
                line_of(node),
            )
        else:
            self._found.pop(id(node), None)

    def _has_shared_properties(
        self, entries: Entries, path: tuple[str, ...]
    ) -> bool:
        holder = next(
            (entries[key] for key in entries if key.lower() in _SPECS), None
        )
        if holder is None or documents.heat_type(entries):
            return False
        is_other_resource = any(map(spec_names.names_other_resource, path))
        if not documents.has_own_entries(holder):
            return not is_other_resource
        specs = self._document.entries(holder)
        # A group of flavors can have any name, such as gpu_nodes.
        return all(
            isinstance(value, yaml.ScalarNode) or documents.is_computed(value)
            for value in specs.values()
        ) and (
            not is_other_resource or any(map(spec_names.is_extra_spec, specs))
        )

    def _heat_properties(self, node: yaml.Node) -> Entries:
        if documents.is_template(node):
            return {'extra_specs': node}
        if not isinstance(node, yaml.MappingNode):
            raise BadFile('properties is not a mapping.', line_of(node))
        return self._document.entries(node)

    def _sizes(self, sizes: Entries) -> Iterator[tuple[str, int | None]]:
        for size, node in sizes.items():
            if text_of(node) == '' or node.tag == documents.NULL:
                continue
            text = self._reader.value(size, node)
            if text is None:
                yield size, None
                continue
            text = text.removesuffix('.0')
            if not re.fullmatch(r'[0-9]{1,9}', text):
                raise BadFile(
                    f'{size} is {text[:40]!r}, and not a whole number.',
                    line_of(node),
                )
            if int(text):
                yield size, int(text)


def _without_specs(entries: Entries) -> Entries:
    return {key: entries[key] for key in entries if key.lower() not in _SPECS}


def _words(node: yaml.Node) -> list[str]:
    """Return a label or a list of them, or nothing for any other value."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    words = [text_of(item) or '' for item in items]
    return words if all(map(_LABEL.fullmatch, words)) else []


def _inline_spec_keys(entries: Entries) -> list[str]:
    return [
        key
        for key in entries
        if key in (*spec_names.UNSCOPED, documents.MORE)
        or (':' in key and not key.lower().startswith(_API_FIELD_PREFIXES))
    ]


def _size_fields(fields: Entries) -> Entries:
    """Return the fields that are sizes, under the API's names for them."""
    return {
        size: fields[key]
        for size, keys in _SIZES.items()
        for key in reversed(keys)
        if key in fields
    }


def _has_sizes(entries: Entries) -> bool:
    keys = {key.lower() for key in entries}
    return all(keys & set(_SIZES[size]) for size in ('ram', 'vcpus'))


def _is_about_flavors(path: tuple[str, ...]) -> bool:
    return any('flavor' in key for key in path)


def _is_flavor(
    entries: Entries, path: tuple[str, ...], label: str | None
) -> bool:
    holders = {key.lower() for key in entries} & set(_SPECS)
    has_specs = bool(holders or _inline_spec_keys(entries))
    if _has_sizes(entries) and has_specs:
        return True
    if _is_about_flavors(path):
        return has_specs or _has_sizes(entries)
    # A mapping's own label may be a flavor's name, which can be anything.
    is_name = label and path[1:] and not label.startswith(_ANSIBLE_MODULES)
    labels = path[:-1] if is_name else path
    if any(map(spec_names.names_other_resource, labels)):
        return False
    if _has_sizes(entries) or holders - {'properties'}:
        return True
    return not path and 'name' in map(str.lower, entries) and has_specs
