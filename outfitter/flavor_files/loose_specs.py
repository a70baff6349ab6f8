"""Finding the extra specs of a file that belong to none of its flavors.

A file may have a layout that the search for flavors does not know. So whatever
that search left unread is searched for extra specs, which are checked alone.
"""

from collections.abc import Iterator
import re
from typing import NamedTuple

import yaml

from outfitter.flavor_files import documents
from outfitter.flavor_files import spec_names
from outfitter.flavor_files import spec_reader
from outfitter.flavor_files.documents import Entries
from outfitter.flavor_files.documents import text_of
from outfitter.flavor_files.flavors import Fields
from outfitter.flavor_files.flavors import Flavor
from outfitter.yaml_files import line_of

_EXTRA_SPECS = re.compile(r'extra[-_ ]?specs?$')
_PROPERTIES = re.compile(r'(specs?|property|properties)$')
_SHARED_PROPERTIES = re.compile(
    r'(flavor|(^|/)(default|common|shared))s?[-_ /]?(specs|properties)$'
)
# Text under these keys is for people, and may mention an extra spec.
_PROSE = re.compile(r'(name|description|comment|label|msg|note|title)s?$')
_ARGUMENT = re.compile(r'([^\s=]+)=[^\s=]*')


class _Place(NamedTuple):
    """Where a node is in its document."""

    parent_label: str = ''
    label: str = ''
    #: Whether it is part of a volume type, an image or the like.
    in_other_resource: bool = False
    #: Whether that resource can have extra specs of its own.
    in_storage_type: bool = False
    #: Whether it is in a list of which some item is an extra spec.
    among_extra_specs: bool = False

    def under(self, label: str) -> '_Place':
        name = label.lower()
        names_a_set = not self.in_other_resource and _EXTRA_SPECS.search(
            self.label.lower()
        )
        if 'flavor' in name or names_a_set:
            return _Place(self.label, label)
        in_storage_type = self.in_storage_type or (
            spec_names.names_storage_type(name)
        )
        in_other_resource = in_storage_type or (
            not _EXTRA_SPECS.search(name)
            and (
                self.in_other_resource or spec_names.names_other_resource(name)
            )
        )
        return _Place(self.label, label, in_other_resource, in_storage_type)

    def is_extra_spec(self, key: str) -> bool:
        if self.in_other_resource:
            return spec_names.is_only_for_flavors(key)
        return spec_names.is_extra_spec(key)

    @property
    def is_for_extra_specs(self) -> bool:
        """Whether any key here is an extra spec, whatever its name."""
        labels = f'{self.parent_label}/{self.label}'.lower()
        return not self.in_other_resource and bool(
            self.among_extra_specs
            or _EXTRA_SPECS.search(labels)
            or _EXTRA_SPECS.search(self.parent_label.lower())
            or _SHARED_PROPERTIES.search(labels)
        )


class Search:
    """Walks a document for the extra specs that a reader has not read."""

    def __init__(
        self, document: documents.Document, reader: spec_reader.SpecReader
    ) -> None:
        self._document = document
        self._reader = reader
        self._seen: set[tuple[int, bool, bool]] = set()
        #: The nodes that have extra specs in a form that cannot be read.
        self.unreadable: list[yaml.Node] = []

    def spec_sets(self) -> Iterator[Flavor]:
        for root in self._document.roots:
            yield from self._visit(root, _Place())

    def _visit(self, node: yaml.Node, place: _Place) -> Iterator[Flavor]:
        visit = (id(node), place.in_other_resource, place.is_for_extra_specs)
        if visit in self._seen or self._reader.has_read(node):
            return
        self._seen.add(visit)
        if isinstance(node, yaml.MappingNode):
            if place.label in spec_names.DISTINCT_NAMESPACES:
                # Nested keys, as in hw: {cpu_policy: ...}, are not extra specs
                # that Nova could be sent, but are meant as such.
                self.unreadable.append(node)
            yield from self._mapping(node, place)
        elif isinstance(node, yaml.SequenceNode):
            keys = map(self._key_of_item, node.value)
            if any(map(place.is_extra_spec, keys)):
                place = place._replace(among_extra_specs=True)
            for item in node.value:
                yield from self._visit(item, place)
        elif specs := self._text(node, place):
            yield _spec_set(node, place, specs)

    def _key_of_item(self, item: yaml.Node) -> str:
        if isinstance(item, yaml.MappingNode):
            return spec_reader.name_and_value(self._document.entries(item))[0]
        argument = _ARGUMENT.fullmatch(text_of(item) or '')
        return argument[1] if argument else ''

    def _mapping(self, node: yaml.Node, place: _Place) -> Iterator[Flavor]:
        entries = self._document.entries(node)
        if place.parent_label and self._document.is_heat_declaration(node):
            # Only the default or value is data, under the declaration's name.
            for field in ('default', 'value'):
                if field in entries and not documents.is_computed(
                    entries[field]
                ):
                    yield from self._visit(entries[field], place)
            return
        key, value, others = spec_reader.name_and_value(entries)
        if value and (place.is_for_extra_specs or place.is_extra_spec(key)):
            yield _spec_set(
                node, place, self._reader.read_entries({key: value})
            )
            entries, place = others, _Place()
        if place.is_for_extra_specs and documents.is_template(node):
            if not self._reader.has_read_template(node):
                yield _spec_set(node, place, self._reader.read_template(node))
            if not documents.has_own_entries(node):
                # Among a function's arguments, only a key tells of a spec.
                place = _Place()
        if specs := self._reader.read_entries(self._unread(entries, place)):
            yield _spec_set(node, place, specs)
        if documents.heat_type(entries):
            place = place._replace(
                in_other_resource=True, in_storage_type=True
            )
        for label, value in entries.items():
            is_prose = label.lower() in ('name', 'description') and isinstance(
                value, yaml.ScalarNode
            )
            if not (is_prose or self._reader.has_read_entry(label, value)):
                yield from self._visit(value, place.under(label))
        # A key that is an unquoted template is not among the entries.
        for key_node, value in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                yield from self._visit(value, place.under(''))

    def _unread(self, entries: Entries, place: _Place) -> Entries:
        """Return the entries of a mapping that are unread extra specs."""
        unread = {
            key: value
            for key, value in entries.items()
            if not self._reader.has_read_entry(key, value)
        }
        values = {
            key for key in unread if isinstance(unread[key], yaml.ScalarNode)
        }
        specs = set(filter(place.is_extra_spec, unread))
        label = place.label.lower()
        if place.is_for_extra_specs and not _has_name(entries):
            specs |= values
        elif specs and place.in_other_resource:
            specs |= values if _EXTRA_SPECS.search(label) else set()
        elif specs:
            # A mapping of nothing but values is a set of extra specs. One
            # that describes something has its specs among other fields.
            is_set = _PROPERTIES.search(label) or (
                label
                and values == entries.keys()
                and not _has_name(entries)
                and any(map(spec_names.is_only_for_flavors, specs))
            )
            specs |= {
                key
                for key in values - set(spec_names.FIELDS)
                if is_set or ':' in key
            }
        return {key: unread[key] for key in unread if key in specs}

    def _text(self, node: yaml.Node, place: _Place) -> Fields:
        text, label = text_of(node) or '', place.label.lower()
        if self._reader.has_read_template(node):
            return {}
        argument = _ARGUMENT.fullmatch(text)
        if argument and (
            place.is_for_extra_specs or place.is_extra_spec(argument[1])
        ):
            return dict([spec_reader.split_argument(node)])
        if (
            place.is_for_extra_specs
            and not _PROSE.search(label)
            and documents.is_template(node)
        ):
            return self._reader.read_template(node)
        is_prose = _PROSE.search(label) and ' ' in text
        is_for_specs = (
            _PROPERTIES.search(label) and not place.in_other_resource
        )
        if (not is_prose and spec_names.sets_extra_specs(text)) or (
            is_for_specs and spec_names.lists_extra_specs(text)
        ):
            self.unreadable.append(node)
        return {}


def _has_name(entries: Entries) -> bool:
    return any(key.lower() in ('name', 'flavor') for key in entries)


def _spec_set(node: yaml.Node, place: _Place, specs: Fields) -> Flavor:
    line = f'line {line_of(node)}'
    name = f'{place.label} ({line})' if place.label else line
    is_holder = place.label.lower() in ('extra_specs', 'properties', 'specs')
    label = place.parent_label if is_holder else place.label
    return Flavor.of_loose_specs(name, specs, line_of(node), [label])
