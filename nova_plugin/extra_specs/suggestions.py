"""Suggesting the key that was meant, in place of one that is unknown.

In this module a namespace includes its colon, as in ``hw:``. The name is the
rest of the key.
"""

import collections
from collections.abc import Callable, Iterable, Iterator
import re

from nova_plugin.extra_specs import spelling
from nova_plugin.extra_specs.definitions import Definition

# These two namespaces may end in the suffix of a Placement request group.
_WITH_SUFFIX = re.compile(
    r'(?:(resource)|trait)s?([a-z0-9_-]*)', re.IGNORECASE
)
_NUMBER = re.compile(r'[0-9]+')
_SEPARATORS = re.compile(r'[\W_]+')
_MAX_WORDS_IN_NAMESPACE = 4
_NAME_SIMILARITY = 0.8
_KEY_SIMILARITY = 0.85
_RESOURCE_CLASS_SYNONYMS = {
    'CPU': 'VCPU',
    'DISK': 'DISK_GB',
    'GPU': 'VGPU',
    'MEMORY': 'MEMORY_MB',
    'RAM': 'MEMORY_MB',
}


class Suggester:
    def __init__(
        self,
        definitions: Iterable[Definition],
        is_known: Callable[[str], bool],
    ) -> None:
        self._is_known = is_known
        self._names: dict[str, list[str]] = collections.defaultdict(list)
        for definition in definitions:
            # A numbered key is listed with 1, which _renumbered() replaces.
            key = definition.key(num='1')
            prefix, colon, name = key.partition(':')
            if definition.regex.fullmatch(key):
                self._names[prefix + colon].append(name)
            elif colon:
                self._names.setdefault(prefix + colon, [])
        self._namespaces = spelling.Vocabulary(
            namespace for namespace in self._names if namespace.endswith(':')
        )
        self._vocabularies = {
            namespace: spelling.Vocabulary(names)
            for namespace, names in self._names.items()
        }
        self._keys = spelling.Vocabulary(
            namespace + name
            for namespace, names in self._names.items()
            for name in names
            if namespace != 'trait:'
        )

    def suggest(self, key: str) -> str | None:
        """Return the most likely guess that is a known key."""
        guesses = filter(None, self._guesses(key.strip()))
        return next(filter(self._is_known, guesses), None)

    def closest_name(
        self, namespace: str, name: str, similarity: float
    ) -> str | None:
        return self._vocabularies[namespace].closest(name, similarity)

    def _guesses(self, key: str) -> Iterator[str | None]:
        yield key
        yield self._keys.closest(key, spelling.EXACT)
        for with_suffix, namespace, name in self._splits(key):
            for guess in self._name_guesses(namespace, name):
                yield with_suffix + guess
        if similar := self._keys.closest(key, _KEY_SIMILARITY):
            yield from _renumbered(similar, key)
        # The name may be right and the namespace shortened, as in pci:alias.
        start, _, name = key.lower().partition(':')
        for namespace in self._vocabularies:
            if start and name and namespace.startswith(f'{start}_'):
                same = self.closest_name(namespace, name, spelling.EXACT)
                yield same and namespace + same

    def _splits(self, key: str) -> Iterator[tuple[str, str, str]]:
        """Yield each way to read a key as a known namespace and a name.

        Each has the namespace with its request group's suffix, the namespace
        without it, and the name.
        """
        prefix, colon, name = key.partition(':')
        if colon:
            if match := _WITH_SUFFIX.fullmatch(prefix):
                stem = 'resources' if match[1] else 'trait'
                yield f'{stem}{match[2]}:', f'{stem}:', name
            elif namespace := self._namespaces.closest(prefix):
                yield namespace, namespace, name
        # Another separator may have been typed in place of the colon.
        separators = list(_SEPARATORS.finditer(key))[:_MAX_WORDS_IN_NAMESPACE]
        for separator in reversed(separators):
            prefix, name = key[: separator.start()], key[separator.end() :]
            if namespace := self._namespaces.closest(prefix, spelling.EXACT):
                yield namespace, namespace, name

    def _name_guesses(self, namespace: str, name: str) -> Iterator[str]:
        name = name.strip()
        yield name
        if namespace == 'capabilities:':
            # A capability is a path, of which only the first part is known.
            first, colon, path = name.partition(':')
            if similar := self._vocabularies[namespace].closest(first):
                yield similar + colon + path
            return
        is_placement_name = namespace in ('resources:', 'trait:')
        upper_case = _SEPARATORS.sub('_', name).upper()
        if is_placement_name:
            yield _RESOURCE_CLASS_SYNONYMS.get(upper_case, upper_case)
            if upper_case.startswith('CUSTOM'):
                return
            for known in self._names[namespace]:
                if known.endswith(f'_{upper_case}'):
                    yield known
        if similar := self.closest_name(namespace, name, _NAME_SIMILARITY):
            yield from _renumbered(similar, name)
        if is_placement_name:
            yield f'CUSTOM_{upper_case}'


def _renumbered(guess: str, typed: str) -> Iterator[str]:
    """Yield a guess with the number that the user typed, then unchanged."""
    if _NUMBER.findall(guess) == ['1']:
        number = (_NUMBER.findall(typed) or ['0'])[-1]
        yield guess.replace('1', number.lstrip('0') or '0')
    yield guess
