"""A flavor file's YAML nodes, with their merges and variables resolved."""

from collections.abc import Iterator
import re
from typing import BinaryIO

import yaml

from outfitter import yaml_files
from outfitter.yaml_files import BadFile
from outfitter.yaml_files import line_of

#: The entries of all mappings together, with every merge written out.
MAX_ENTRIES = 1_000_000
MERGE = 'tag:yaml.org,2002:merge'
NULL = 'tag:yaml.org,2002:null'
#: As a key, this stands for the entries that a template has yet to add.
MORE = '<<'

_MAPPING = 'tag:yaml.org,2002:map'
_VARIABLE = re.compile(r'\{\{ *(\w+) *\}\}')
_TEMPLATE = re.compile(r'\{\{|\{%|\$\{|<%')

Entries = dict[str, yaml.Node]


def text_of(node: yaml.Node | None) -> str | None:
    if isinstance(node, yaml.ScalarNode) and node.tag != NULL:
        return str(node.value)
    return None


def is_computed(node: yaml.Node) -> bool:
    """Recognize a mapping that is a Heat function or an unquoted template."""
    # Unquoted, "{{ name }}" is a mapping whose key is a mapping.
    return isinstance(node, yaml.MappingNode) and any(
        not isinstance(key, yaml.ScalarNode) or _is_function(key.value)
        for key, _ in node.value
    )


def has_template(text: str) -> bool:
    return bool(_TEMPLATE.search(text))


def is_template(node: yaml.Node) -> bool:
    """Recognize a value that a template engine has yet to fill in."""
    if not node.tag.startswith('tag:yaml.org,2002:'):
        return True
    if isinstance(node, yaml.ScalarNode):
        return has_template(node.value)
    return is_computed(node)


def has_own_entries(node: yaml.Node) -> bool:
    """Recognize a mapping whose keys are data, and no function's name."""
    return (
        isinstance(node, yaml.MappingNode)
        and node.tag == _MAPPING
        and not any(map(_is_function, (text_of(key) for key, _ in node.value)))
    )


def heat_type(entries: Entries) -> str | None:
    """Return the type of a Heat resource, if these entries are one."""
    kind = text_of(entries.get('type')) or ''
    is_type = '::' in kind or kind.endswith(('.yaml', '.yml', '.template'))
    return kind if is_type and 'properties' in entries else None


class Document:
    """All of a file, which may have several YAML documents."""

    def __init__(self, file: BinaryIO) -> None:
        self._entries: dict[int, Entries | None] = {}
        self._key_lines: dict[tuple[str, int], int] = {}
        self._merged_entries = 0
        try:
            self.roots = yaml_files.compose_all(file)
        except yaml_files.BadSyntax as exc:
            _check_not_template(exc.lines)
            raise
        for root in self.roots:
            if isinstance(root, yaml.MappingNode):
                _fill_variables(root, self.entries(root))
                # The cached entries may hold nodes that were just replaced.
                self._entries.clear()
        self._heat_declarations = set(map(id, self._find_heat_declarations()))

    def entries(self, node: yaml.Node) -> Entries:
        """Return a mapping's values by key, with those that it merges in."""
        if id(node) in self._entries:
            known = self._entries[id(node)]
            if known is None:
                raise BadFile('this mapping merges itself.', line_of(node))
            return known
        self._entries[id(node)] = None
        merged: Entries = {}
        own: Entries = {}
        for key, value in node.value:
            if key.tag == MERGE:
                for source in self._merged(value):
                    if is_template(source):
                        merged = {MORE: source} | merged
                    else:
                        merged = self.entries(source) | merged
                    self._count_merged(len(merged), key)
            elif not isinstance(key, yaml.ScalarNode):
                continue
            elif key.value in own:
                raise BadFile(
                    f'{key.value!r} is given twice. Remove one.', line_of(key)
                )
            else:
                own[key.value] = value
                self._key_lines[key.value, id(value)] = line_of(key)
        found = self._entries[id(node)] = merged | own
        return found

    def line_of_entry(self, key: str, value: yaml.Node) -> int:
        """Return the line of a key, whose value may be an alias of another."""
        return self._key_lines.get((key, id(value))) or line_of(value)

    def is_heat_declaration(self, node: yaml.Node) -> bool:
        """Recognize Heat's parameters or outputs, and each one of them."""
        return id(node) in self._heat_declarations

    def merged_into(self, node: yaml.Node) -> Iterator[yaml.Node]:
        """Return the mappings that a mapping merges in."""
        for key, value in node.value:
            if key.tag == MERGE:
                yield from self._merged(value)

    def _find_heat_declarations(self) -> Iterator[yaml.Node]:
        for root in self.roots:
            top = (
                self.entries(root)
                if isinstance(root, yaml.MappingNode)
                else {}
            )
            if 'heat_template_version' not in top:
                continue
            for section in map(top.get, ('parameters', 'outputs')):
                if isinstance(section, yaml.MappingNode):
                    yield section
                    yield from self.entries(section).values()

    def _merged(self, node: yaml.Node) -> Iterator[yaml.Node]:
        is_list = isinstance(node, yaml.SequenceNode)
        for source in node.value if is_list else [node]:
            if not (
                isinstance(source, yaml.MappingNode) or is_template(source)
            ):
                raise BadFile('only a mapping can be merged.', line_of(source))
            yield source

    def _count_merged(self, count: int, node: yaml.Node) -> None:
        self._merged_entries += count
        if self._merged_entries > MAX_ENTRIES:
            raise BadFile(
                f'its merges come to over {MAX_ENTRIES:,} entries.',
                line_of(node),
            )


def _check_not_template(lines: list[str]) -> None:
    """Name a template's syntax as the cause of a syntax error after it."""
    for number, line in enumerate(lines, 1):
        if has_template(line) and not line.lstrip().startswith('#'):
            raise BadFile(
                'this is a template, which is not YAML until it is rendered. '
                'Check the rendered file, or the flavors in the cloud.',
                number,
            ) from None


def _fill_variables(root: yaml.Node, variables: Entries) -> None:
    """Make ``"{{ name }}"`` an alias of the document's variable ``name``."""

    def filled(node: yaml.Node) -> yaml.Node:
        for _ in range(yaml_files.MAX_DEPTH):
            reference = _VARIABLE.fullmatch(text_of(node) or '')
            if not reference or reference[1] not in variables:
                break
            node = variables[reference[1]]
        return node

    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            node.value = [filled(item) for item in node.value]
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            node.value = [(key, filled(value)) for key, value in node.value]
            pending += [value for _, value in node.value]


def _is_function(key: str | None) -> bool:
    """Say whether a key is one of Heat's intrinsic functions."""
    return key in ('if', 'repeat', 'yaql') or (key or '').startswith(
        ('get_', 'list_', 'map_', 'str_', 'Fn::')
    )
