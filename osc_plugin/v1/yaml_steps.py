"""Reading steps from YAML, which changes some values that are not quoted."""

from collections.abc import Iterator
import logging
from typing import Any, BinaryIO

import yaml

from outfitter import terminal
from outfitter import yaml_files

LOG = logging.getLogger(__name__)

_BOOLEAN = 'tag:yaml.org,2002:bool'
# A BIOS setting's fields. A BMC may take Off, No and 010 as they are written.
_EXACT_KEYS = ('name', 'value')


def load(file: BinaryIO) -> Any:
    """:raises yaml_files.BadFile:"""
    root = yaml_files.compose(file)
    if root is None:
        return None
    # This also refuses a document that is too large to walk.
    steps = yaml_files.construct(root)
    for key, node in _scalars(root):
        if not (read := _changed(node)):
            continue
        line = yaml_files.line_of(node)
        problem = (
            f'YAML reads {node.value[:40]} as {read[:40]}. Quote it if it is '
            f'text, or else write {read[:40]}.'
        )
        if key in _EXACT_KEYS:
            raise yaml_files.BadFile(problem, line)
        LOG.warning('Warning: line %s: %s', line, terminal.printable(problem))
    return steps


def _scalars(
    node: yaml.Node, key: str | None = None
) -> Iterator[tuple[str | None, yaml.Node]]:
    """Yield each value, with the key that it is under."""
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            yield from _scalars(value, name.value)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _scalars(item, key)
    else:
        yield key, node


def _changed(node: yaml.Node) -> str | None:
    """Return what YAML makes of a value, if that is not what is written."""
    if node.tag != _BOOLEAN and node.tag not in yaml_files.NUMBER_TAGS:
        return None
    read = str(yaml_files.construct(node)).lower()
    return None if read == node.value.lower() else read
