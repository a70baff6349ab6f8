"""Guessing the key that was meant, in place of one that is unknown."""

import collections
from collections.abc import Callable, Iterable, Iterator
import re

from nova_plugin.extra_specs import definitions
from nova_plugin.extra_specs import nearest

# These two take the name of a request group after their own.
_GROUPED = re.compile(r'(?:(resource)|trait)s?([a-z0-9_-]*)', re.IGNORECASE)
_NUMBER = re.compile(r'[0-9]+')
_SEPARATORS = re.compile(r'[\W_]+')
# A namespace has at most so many words.
_WORDS = 4
_LIKENESS = 0.8
_SYNONYMS = {
    'CPU': 'VCPU',
    'DISK': 'DISK_GB',
    'GPU': 'VGPU',
    'MEMORY': 'MEMORY_MB',
    'RAM': 'MEMORY_MB',
}


class Suggester:
    def __init__(
        self,
        known: Iterable[definitions.Definition],
        is_known: Callable[[str], bool],
    ) -> None:
        self._is_known = is_known
        names = collections.defaultdict(list)
        for definition in known:
            # Every number is compared as 1, and is put back afterwards.
            space, colon, name = definition.key(num='1').partition(':')
            if definition.regex.fullmatch(space + colon + name):
                names[space + colon].append(name)
            elif colon:
                names[space + colon] += []
        self._spaces = nearest.Words(x for x in names if x.endswith(':'))
        self._listed = names
        self._names = {x: nearest.Words(y) for x, y in names.items()}
        self._keys = nearest.Words(
            space + name
            for space, found in names.items()
            for name in found
            if space != 'trait:'
        )

    def suggest(self, key: str) -> str | None:
        guesses = self._guesses(key.strip())
        return next((x for x in guesses if x and self._is_known(x)), None)

    def nearest_in(self, space: str, name: str, likeness: float) -> str | None:
        return self._names[space].nearest(name, likeness)

    def _guesses(self, key: str) -> Iterator[str | None]:
        yield key
        yield self._keys.nearest(key, 1)
        for written, space, name in self._splits(key):
            yield from (written + x for x in self._respellings(space, name))
        if whole := self._keys.nearest(key, 0.85):
            yield from _renumbered(whole, key)
        # The name may be right, and the namespace cut short.
        start, _, name = key.lower().partition(':')
        for space in self._names:
            if start and name and space.startswith(f'{start}_'):
                same = self.nearest_in(space, name, 1)
                yield same and space + same

    def _splits(self, key: str) -> Iterator[tuple[str, str, str]]:
        """Yield namespaces as they should be written, plain, and the rest."""
        space, colon, name = key.partition(':')
        if colon:
            if grouped := _GROUPED.fullmatch(space):
                plain = 'resources' if grouped[1] else 'trait'
                yield f'{plain}{grouped[2]}:', f'{plain}:', name
            elif found := self._spaces.nearest(space):
                yield found, found, name
        # Another separator may stand for the colon.
        for gap in list(_SEPARATORS.finditer(key))[:_WORDS][::-1]:
            if found := self._spaces.nearest(key[: gap.start()], 1):
                yield found, found, key[gap.end() :]

    def _respellings(self, space: str, name: str) -> Iterator[str]:
        name = name.strip()
        yield name
        if space == 'capabilities:':
            # Only the start of a path is known.
            first, colon, path = name.partition(':')
            if found := self._names[space].nearest(first):
                yield found + colon + path
            return
        in_placement = space in ('resources:', 'trait:')
        shouted = _SEPARATORS.sub('_', name).upper()
        if in_placement:
            yield _SYNONYMS.get(shouted, shouted)
            if shouted.startswith('CUSTOM'):
                return
            yield from (
                x for x in self._listed[space] if x.endswith(f'_{shouted}')
            )
        if found := self._names[space].nearest(name, _LIKENESS):
            yield from _renumbered(found, name)
        if in_placement:
            yield f'CUSTOM_{shouted}'


def _renumbered(guess: str, text: str) -> Iterator[str]:
    """Yield a guess with the number that was written, and then as it is."""
    if _NUMBER.findall(guess) == ['1']:
        written = (_NUMBER.findall(text) or ['0'])[-1]
        yield guess.replace('1', written.lstrip('0') or '0')
    yield guess
