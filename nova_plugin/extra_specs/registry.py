"""The extra specs that are known, and what is wrong with one."""

from collections.abc import Sequence
import functools
import re

from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import corrections
from nova_plugin.extra_specs import suggestions
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.definitions import NOVA
from nova_plugin.extra_specs.definitions import OUTFITTER

MAX_LENGTH = 255

_STORABLE = re.compile(r'[a-zA-Z0-9_:. -]+')
_CAPABILITIES = 'capabilities:'
# A capability this like a known one is taken for a slip, not for a new one.
_SLIP = 0.9
_REMEMBERED = 4096


class Registry:
    def __init__(
        self, definitions: Sequence[Definition], prefixes: Sequence[str] = ()
    ) -> None:
        """:param prefixes: A site's own keys, which pass unchecked."""
        self.definitions = definitions
        self._prefixes = tuple(filter(None, prefixes))
        self._by_name = {x.name: x for x in definitions}
        self._patterns = [x for x in definitions if x.parameters]
        self._ranks = {x.name: n for n, x in enumerate(definitions)}
        self._suggester = suggestions.Suggester(
            definitions, lambda key: self.find(key) is not None
        )
        # The flavors of one cloud have the same few specs.
        self.examine = functools.lru_cache(_REMEMBERED)(self._examine)

    def named(self, name: str) -> Definition | None:
        """Return the definition of this name, or else of this key."""
        return self._by_name.get(name) or self.find(name)

    def suggest(self, key: str) -> str | None:
        return self._suggester.suggest(key[:MAX_LENGTH])

    def find(self, key: str) -> Definition | None:
        exact = self._by_name.get(key)
        if exact and exact.parameters:
            exact = None
        if exact and exact.source in (NOVA, OUTFITTER):
            return exact
        matches = [x for x in self._patterns if x.regex.fullmatch(key)]
        matches += filter(None, [exact])
        if corrections.ANY_CAPABILITY in matches:
            # It stands for whatever nobody has defined.
            matches.remove(corrections.ANY_CAPABILITY)
            name = key.split(':')[1]
            near = self._suggester.nearest_in(_CAPABILITIES, name, _SLIP)
            if not matches and near in (None, name):
                return corrections.ANY_CAPABILITY
        return min(matches, key=lambda x: self._ranks[x.name], default=None)

    def _examine(self, key: str, value: str) -> tuple[checks.Finding, ...]:
        if max(len(key), len(value)) > MAX_LENGTH:
            problem = f'a key or value has at most {MAX_LENGTH} characters.'
            return (checks.Finding(checks.Kind.UNSTORABLE, key, problem),)
        if not _STORABLE.fullmatch(key):
            problem = 'a key has only letters, digits, spaces and - _ : .'
            return (self._about_key(checks.Kind.UNSTORABLE, key, problem),)
        definition = self.find(key)
        if key.startswith(self._prefixes) and not (
            definition and definition.source == NOVA
        ):
            return ()
        if definition is None:
            problem = 'this is not a known extra spec.'
            return (self._about_key(checks.Kind.UNKNOWN_KEY, key, problem),)
        found = []
        if flaw := definition.rule.examine(value):
            kind = checks.Kind.BAD_VALUE if flaw.fatal else checks.Kind.DOUBT
            found.append(
                checks.Finding(kind, key, flaw.problem, _ask(flaw.suggestion))
            )
        if definition.deprecated:
            successor = definition.successor(key)
            found.append(
                checks.Finding(
                    checks.Kind.DOUBT,
                    key,
                    'this key is deprecated.',
                    successor and f'Use {successor!r}.',
                )
            )
        return tuple(found)

    def _about_key(
        self, kind: checks.Kind, key: str, problem: str
    ) -> checks.Finding:
        return checks.Finding(kind, key, problem, _ask(self.suggest(key)))


def _ask(suggestion: str | None) -> str | None:
    return suggestion and f'Did you mean {suggestion!r}?'
