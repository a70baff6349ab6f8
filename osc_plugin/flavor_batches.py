"""Dividing flavors among requests that ``/flavor-checks`` will take."""

from collections.abc import Iterable, Iterator, Mapping
import json
from typing import Any, NamedTuple

# The API takes 100 flavors of 256 specs, and by default 112 KiB. It suggests a
# fix for 256 different keys.
_MAX_FLAVORS = 100
_MAX_KEYS = 256
_MAX_BYTES = 100_000
# Only such keys are checked in combination with others.
_NOVA_PREFIXES = (
    *('group_policy', 'hw:', 'hw_rng:', 'os:', 'pci_passthrough:', 'quota:'),
    *('resources', 'trait'),
)


class Part(NamedTuple):
    """A flavor, or some of the specs of one that is too large to send."""

    body: Mapping[str, Any]
    is_last: bool = True
    #: Whether the flavor should have been checked as a whole, and cannot be.
    is_unchecked_whole: bool = False


def of(flavors: Iterable[Mapping[str, Any]]) -> Iterator[list[Part]]:
    batch: list[Part] = []
    keys: set[str] = set()
    total = 0
    for part in (part for flavor in flavors for part in _parts(flavor)):
        size, own_keys = _size(part.body), part.body.get('extra_specs', {})
        if batch and (
            len(batch) == _MAX_FLAVORS
            or len(keys.union(own_keys)) > _MAX_KEYS
            or total + size > _MAX_BYTES
        ):
            yield batch
            batch, keys, total = [], set(), 0
        batch.append(part)
        keys.update(own_keys)
        total += size
    if batch:
        yield batch


def _parts(flavor: Mapping[str, Any]) -> Iterator[Part]:
    specs = flavor.get('extra_specs', {})
    if len(specs) <= _MAX_KEYS and _size(flavor) <= _MAX_BYTES:
        yield Part(flavor)
        return
    chunks: list[dict[str, Any]] = [{}]
    total = 0
    for key in sorted(specs, key=lambda key: not _is_novas(key)):
        size = _size({key: specs[key]})
        if len(chunks[-1]) == _MAX_KEYS or total + size > _MAX_BYTES:
            chunks.append({})
            total = 0
        chunks[-1][key] = specs[key]
        total += size
    first, *rest = chunks
    # With its sizes, the first part is checked as if it were the whole flavor.
    is_whole = not any(_is_novas(key) for chunk in rest for key in chunk)
    yield Part(
        {**(flavor if is_whole else {}), 'extra_specs': first},
        is_last=not rest,
        is_unchecked_whole=not is_whole and 'vcpus' in flavor,
    )
    for chunk in rest:
        yield Part({'extra_specs': chunk}, is_last=chunk is rest[-1])


def _is_novas(key: str) -> bool:
    return key.startswith(_NOVA_PREFIXES)


def _size(value: Mapping[str, Any]) -> int:
    return len(json.dumps(value))
