"""Reading extra specs, in each of the forms that a file may give them."""

from collections.abc import Iterable, Iterator
import re

import yaml

from outfitter import yaml_files
from outfitter.flavor_files import documents
from outfitter.flavor_files.documents import Entries
from outfitter.flavor_files.documents import text_of
from outfitter.flavor_files.flavors import Field
from outfitter.flavor_files.flavors import Fields
from outfitter.yaml_files import BadFile
from outfitter.yaml_files import line_of

_PRINTED_PAIR = re.compile(r"([^=]+)='(.*?)'(?:, |$)")

Pair = tuple[str, Field]


class SpecReader:
    """Reads a document's extra specs, and records the nodes that it read."""

    def __init__(self, document: documents.Document) -> None:
        self._document = document
        self._read_nodes: set[int] = set()
        self._read_entries: set[tuple[str, int]] = set()
        self._templates: set[int] = set()
        self._count = 0

    def has_read(self, node: yaml.Node) -> bool:
        return id(node) in self._read_nodes

    def has_read_entry(self, key: str, value: yaml.Node) -> bool:
        return (key, id(value)) in self._read_entries

    def read(
        self, node: yaml.Node, holder: str, inline: Entries | None = None
    ) -> Fields:
        """Return the extra specs in a node, and any that are given beside it.

        :param holder: The key that the node is under.
        """
        specs = self.read_entries(inline or {})
        for key, field in self._pairs(node, holder):
            self.count(1, node)
            if specs.setdefault(key, field).value != field.value:
                raise BadFile(
                    f'{key!r} has two values. Remove one.', line_of(node)
                )
        if not documents.is_template(node):
            self._mark_read(node)
        return specs

    def read_entries(self, entries: Entries) -> Fields:
        """Return some entries of a mapping as extra specs."""
        for node in entries.values():
            self.count(1, node)
        return dict(self._entry(*entry) for entry in entries.items())

    def read_template(self, node: yaml.Node) -> Fields:
        """Return what stands for a template's specs, which are not known."""
        self._templates.add(id(node))
        return {documents.MORE: Field(None, line_of(node))}

    def has_read_template(self, node: yaml.Node) -> bool:
        return id(node) in self._templates

    def count(self, specs: int, node: yaml.Node) -> None:
        """Refuse a file that aliases or shared specs make too large."""
        self._count += specs
        if self._count > documents.MAX_ENTRIES:
            raise BadFile(
                f'it has over {documents.MAX_ENTRIES:,} extra specs.',
                line_of(node),
            )

    def value(self, key: str, node: yaml.Node) -> str | None:
        """Return the text that Nova would be sent, or None for a template."""
        if documents.is_template(node):
            self._templates.add(id(node))
            return None
        text = text_of(node)
        if text is None:
            raise BadFile(
                f'{key!r} has no text or number for its value.', line_of(node)
            )
        if node.tag in yaml_files.NUMBER_TAGS:
            number = str(yaml_files.construct(node))
            if number != text:
                raise BadFile(
                    f'YAML reads {text[:40]} as {number[:40]}. Quote it, or '
                    f'write the number plainly.',
                    line_of(node),
                )
        return text

    def _entry(self, key: str, node: yaml.Node) -> Pair:
        self._read_entries.add((key, id(node)))
        line = self._document.line_of_entry(key, node)
        if key == documents.MORE or documents.has_template(key):
            return documents.MORE, Field(None, line)
        return key, Field(self.value(key, node), line)

    def _pairs(self, node: yaml.Node, holder: str) -> Iterable[Pair]:
        if documents.has_own_entries(node):
            return self._mapping(node)
        if documents.is_template(node):
            return self.read_template(node).items()
        if isinstance(node, yaml.SequenceNode):
            return (pair for item in node.value for pair in self._item(item))
        return _printed_pairs(node, holder)

    def _item(self, item: yaml.Node) -> Iterator[Pair]:
        if isinstance(item, yaml.ScalarNode):
            self._mark_read(item)
            yield split_argument(item)
            return
        if documents.is_template(item):
            yield from self.read_template(item).items()
            return
        if not isinstance(item, yaml.MappingNode):
            raise BadFile('this is not key=value.', line_of(item))
        self._mark_read(item)
        key, value, others = name_and_value(self._document.entries(item))
        if value is None:
            yield from self._mapping(item)
            return
        others.pop('description', None)
        for name, node in [(key, value), *others.items()]:
            yield self._entry(name, node)

    def _mapping(self, node: yaml.Node) -> Iterator[Pair]:
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self._templates.add(id(node))
                yield documents.MORE, Field(None, line_of(key))
        for name, value in self._document.entries(node).items():
            yield self._entry(name, value)

    def _mark_read(self, node: yaml.Node) -> None:
        if self.has_read(node):
            return
        self._read_nodes.add(id(node))
        if isinstance(node, yaml.MappingNode):
            for source in self._document.merged_into(node):
                self._mark_read(source)


def name_and_value(entries: Entries) -> tuple[str, yaml.Node | None, Entries]:
    """Split a mapping that describes one extra spec, if it is one.

    :returns: The spec's key, its value or None, and the other entries.
    """
    fields = {field.lower(): field for field in entries}
    name_field = fields.get('key', fields.get('name', ''))
    name = entries.get(name_field)
    is_template = name is not None and documents.is_template(name)
    key = documents.MORE if is_template else text_of(name)
    if not name_field or not key or 'value' not in fields:
        return '', None, entries
    others = dict(entries)
    del others[name_field]
    return key, others.pop(fields['value']), others


def split_argument(node: yaml.Node) -> Pair:
    """Read an argument of ``--property``."""
    key, equals, value = (text_of(node) or '').partition('=')
    is_template = documents.is_template(node)
    if is_template and (not equals or documents.has_template(key)):
        return documents.MORE, Field(None, line_of(node))
    if not equals:
        raise BadFile('this is not key=value.', line_of(node))
    return key, Field(None if is_template else value, line_of(node))


def _printed_pairs(node: yaml.Node, holder: str) -> Iterator[Pair]:
    """Read the one string that older clients print for the properties."""
    text, position = text_of(node) or '', 0
    while position < len(text):
        if not (pair := _PRINTED_PAIR.match(text, position)):
            raise BadFile(f'{holder} is not a mapping.', line_of(node))
        yield pair[1], Field(pair[2], line_of(node))
        position = pair.end()
