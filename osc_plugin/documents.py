"""Reading YAML or JSON as nodes, which keep each value's text and line."""

from collections.abc import Iterator
import contextlib
import json
import re
from typing import BinaryIO

import yaml

MAX_BYTES = 4 << 20
MAX_DEPTH = 50
#: The entries of all mappings together, with every merge written out.
MAX_ENTRIES = 1_000_000

_Loader = getattr(yaml, 'CSafeLoader', yaml.SafeLoader)
_MERGE = 'tag:yaml.org,2002:merge'
_TEMPLATE = re.compile(r'\{\{|\{%|\$\{|<%')
_TEMPLATED = (
    'this is a template, whose values are not known until it is rendered. '
    'Check the rendered file, or the flavors in the cloud.'
)
_STRAYS = {
    '\t': 'a tab, where YAML takes only spaces',
    '\xa0': 'a no-break space',
    '```': 'the fence of a Markdown block',
}

Entries = dict[str, yaml.Node]


class BadFile(Exception):
    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f'line {line}: {problem}' if line else problem)


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


class Document:
    """All of a file, which may have several YAML documents."""

    def __init__(self, file: BinaryIO) -> None:
        text = _text(file)
        self._lines = re.split(r'\r\n?|[\n\x85\u2028\u2029]', text)
        self._entries: dict[int, Entries | None] = {}
        self._count = 0
        try:
            _check_depth(text)
            self.roots: list[yaml.Node] = list(yaml.compose_all(text, _Loader))
        except yaml.MarkedYAMLError as exc:
            raise self._syntax_error(exc) from None
        except yaml.YAMLError as exc:
            cause = str(exc).splitlines()[0]
            raise BadFile(f'this is not YAML or JSON: {cause}.') from None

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
            if key.tag == _MERGE:
                for source in self._merged(value):
                    merged = self.entries(source) | merged
                    self._spend(len(merged), key)
            elif not isinstance(key, yaml.ScalarNode):
                continue
            elif key.value in own:
                raise BadFile(
                    f'{key.value!r} is given twice. Remove one.', line_of(key)
                )
            else:
                own[key.value] = value
        found = self._entries[id(node)] = merged | own
        return found

    def check_literal(self, node: yaml.Node) -> None:
        """Raise BadFile if a value is one for a template engine to fill."""
        if isinstance(node, yaml.ScalarNode):
            templated = bool(_TEMPLATE.search(node.value))
        else:
            # Unquoted, "{{ x }}" is a mapping whose key is a mapping.
            templated = isinstance(node, yaml.MappingNode) and any(
                not isinstance(key, yaml.ScalarNode) or _is_function(key.value)
                for key, _ in node.value
            )
        if templated or not node.tag.startswith('tag:yaml.org,2002:'):
            raise BadFile(_TEMPLATED, line_of(node))

    def _merged(self, node: yaml.Node) -> Iterator[yaml.Node]:
        is_list = isinstance(node, yaml.SequenceNode)
        for source in node.value if is_list else [node]:
            self.check_literal(source)
            if not isinstance(source, yaml.MappingNode):
                raise BadFile('only a mapping can be merged.', line_of(source))
            yield source

    def _spend(self, count: int, node: yaml.Node) -> None:
        self._count += count
        if self._count > MAX_ENTRIES:
            raise BadFile(
                f'its merges come to over {MAX_ENTRIES:,} entries.',
                line_of(node),
            )

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> BadFile:
        last = error.problem_mark.line + 1 if error.problem_mark else 0
        lines = self._lines[: last or None]
        for number, line in enumerate(lines, 1):
            if _TEMPLATE.search(line) and not line.lstrip().startswith('#'):
                return BadFile(_TEMPLATED, number)
        # The parser may stop a line after the cause.
        near = ''.join(lines[-2:])
        hints = [f' It has {y}.' for x, y in _STRAYS.items() if x in near]
        return BadFile(
            f'this is not YAML or JSON: {error.problem}.{"".join(hints)}', last
        )


def _is_function(key: str) -> bool:
    """Say whether a key is one of Heat's intrinsic functions."""
    return key in ('if', 'repeat', 'yaql') or key.startswith(
        ('get_', 'list_', 'map_', 'str_', 'Fn::')
    )


def _text(file: BinaryIO) -> str:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadFile(f'it is larger than {MAX_BYTES >> 20} MiB.')
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as exc:
        raise BadFile(
            'this is not UTF-8 or UTF-16. Save it as one of those.',
            data[: exc.start].count(b'\n') + 1,
        ) from None
    with contextlib.suppress(RecursionError, ValueError):
        json.loads(text)
        # JSON is YAML, but for its tabs and its pairs of surrogates.
        return re.sub(
            r'\\\\|\\u[dD][89abAB]..\\u....',
            lambda x: json.dumps(json.loads(f'"{x[0]}"'), ensure_ascii=False)[
                1:-1
            ],
            text.replace('\t', ' '),
        )
    return text


def _check_depth(text: str) -> None:
    """Look before composing, which recurses."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise BadFile(
                f'this is nested over {MAX_DEPTH} deep.',
                event.start_mark.line + 1,
            )
