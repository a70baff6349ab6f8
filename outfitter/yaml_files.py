"""Reading a user's YAML or JSON file with libyaml, within limits."""

from collections.abc import Iterator
import contextlib
import json
import re
from typing import Any, BinaryIO

import yaml

MAX_BYTES = 4 << 20
MAX_DEPTH = 50
#: PyYAML takes quadratic time to read a number such as ``1:30:30:30``.
MAX_NUMBER_LENGTH = 255
#: The most values that :func:`construct` returns, with each alias written out.
MAX_VALUES = 100_000

NUMBER_TAGS = ('tag:yaml.org,2002:int', 'tag:yaml.org,2002:float')

# An escaped backslash is matched too, so that it starts no other escape.
_SURROGATE_PAIR = re.compile(
    r'\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})'
)
_LINE_BREAK = re.compile(r'\r\n?|[\n\x85\u2028\u2029]')
_STRAY_TEXT = {
    '\t': 'a tab, where YAML takes only spaces',
    '\xa0': 'a no-break space',
    '```': 'the fence of a Markdown block',
}


class BadFile(Exception):
    """A file cannot be read. The message has the cause, and the line."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f'line {line}: {problem}' if line else problem)
        self.problem = problem
        self.line = line


class BadSyntax(BadFile):
    """A file is not YAML or JSON."""

    def __init__(self, problem: str | None, lines: list[str]) -> None:
        #: The file's lines, up to the one at which the parser stopped.
        self.lines = lines
        # The parser may stop a line after the cause.
        near = ''.join(lines[-2:])
        hints = ''.join(
            f' It has {description}.'
            for text, description in _STRAY_TEXT.items()
            if text in near
        )
        super().__init__(
            f'this is not YAML or JSON: {problem}.{hints}', len(lines)
        )


class _Loader(yaml.CSafeLoader):
    """libyaml's loader, with a limit on depth and with JSON's surrogates.

    JSON escapes a character beyond U+FFFF as a pair of surrogates, which
    libyaml refuses. PyYAML's own parser is no way out, since it refuses tabs.
    """

    def __init__(self, data: bytes) -> None:
        text = _decode(data)
        parts, position = [], 0
        for start, end in _double_quoted_scalars(text):
            parts += [text[position:start], _join_surrogates(text[start:end])]
            position = end
        super().__init__(''.join(parts) + text[position:])


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def compose_all(file: BinaryIO) -> list[yaml.Node]:
    """Return a file's documents as nodes, which keep their text and line.

    :raises BadFile:
    """
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadFile(f'it is larger than {MAX_BYTES >> 20} MiB.')
    with _parser_errors(data):
        return list(yaml.compose_all(data, _Loader))


def compose(file: BinaryIO) -> yaml.Node | None:
    """Return a file's only document as a node, or None if it has none.

    :raises BadFile:
    """
    roots = compose_all(file)
    if len(roots) > 1:
        raise BadFile('this is a second document.', line_of(roots[1]))
    return roots[0] if roots else None


def construct(root: yaml.Node) -> Any:
    """Return the value of a node.

    :raises BadFile:
    """
    _check_expansion(root)
    try:
        return yaml.constructor.SafeConstructor().construct_document(root)
    except yaml.MarkedYAMLError as exc:
        line = exc.problem_mark.line + 1 if exc.problem_mark else None
        raise BadFile(f'{exc.problem}.', line) from None
    except (AttributeError, LookupError, TypeError, ValueError):
        # PyYAML does not check that a scalar, such as "!!bool x" or the date
        # 2026-13-01, is of its type before it converts it.
        raise BadFile(
            'a date, number or boolean here is not valid. Quote it.',
            line_of(root),
        ) from None


def _check_expansion(root: yaml.Node) -> None:
    """Refuse a node that is too much work once its aliases are written out."""
    pending, values, characters = [(root, 0)], 1, 0
    while pending:
        node, depth = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
            if node.tag in NUMBER_TAGS and len(node.value) > MAX_NUMBER_LENGTH:
                raise BadFile(
                    f'YAML reads {node.value[:40]}... as a number, of over '
                    f'{MAX_NUMBER_LENGTH} characters. Quote it.',
                    line_of(node),
                )
        elif depth == MAX_DEPTH:
            raise _too_deep(line_of(node))
        else:
            children = node.value
            if isinstance(node, yaml.MappingNode):
                children = [child for pair in children for child in pair]
            values += len(children)
            pending += [(child, depth + 1) for child in children]
        if values > MAX_VALUES or characters > MAX_BYTES:
            raise BadFile(
                f'with its aliases written out, it has over {MAX_VALUES:,} '
                f'values or {MAX_BYTES >> 20} MiB.'
            )


def _decode(data: bytes) -> str:
    """Decode as PyYAML does: UTF-8, or UTF-16 with a byte order mark."""
    text: str = yaml.reader.Reader(data).prefix(len(data))
    return text.removeprefix('\ufeff').removesuffix('\0')


def _double_quoted_scalars(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each scalar in which escapes count.

    This also checks the depth, which has to be known before libyaml's
    composer recurses.
    """
    parsable = _SURROGATE_PAIR.sub(lambda found: '_' * len(found[0]), text)
    depth = 0
    event: Any
    for event in yaml.parse(parsable, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _too_deep(event.start_mark.line + 1)
        if isinstance(event, yaml.ScalarEvent) and event.style == '"':
            yield event.start_mark.index, event.end_mark.index


def _join_surrogates(scalar: str) -> str:
    def joined(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        character = json.loads(f'"{found[1]}"')
        return f'\\U{ord(character):08x}'

    return _SURROGATE_PAIR.sub(joined, scalar)


def _too_deep(line: int) -> BadFile:
    return BadFile(f'this is nested over {MAX_DEPTH} deep.', line)


@contextlib.contextmanager
def _parser_errors(data: bytes) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as exc:
        last = exc.problem_mark.line + 1 if exc.problem_mark else None
        lines = _LINE_BREAK.split(_decode(data))[:last]
        problem = exc.problem
        if 'invalid Unicode character escape' in (problem or ''):
            problem = 'an escape is half of a surrogate pair, or no character'
        raise BadSyntax(problem, lines) from None
    except yaml.reader.ReaderError as exc:
        # PyYAML names the codec if decoding failed, and "unicode" otherwise.
        if exc.encoding == 'unicode':
            raise BadFile(
                f'this is not YAML or JSON: it has the control character '
                f'U+{exc.character:04X}. Save it as UTF-8, or as UTF-16 with '
                f'a byte order mark.'
            ) from None
        raise BadFile(
            'this is not UTF-8 or UTF-16. Save it as one of those.',
            data[: exc.position].count(b'\n') + 1,
        ) from None
    except UnicodeDecodeError:
        raise BadFile('the %-escapes of a YAML tag are not UTF-8.') from None
