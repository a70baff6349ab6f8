"""Finding the definition of an extra spec, and checking the spec with it."""

import collections
from collections.abc import Sequence
import functools
import re

from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import corrections
from nova_plugin.extra_specs import suggestions
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.definitions import NOVA
from nova_plugin.extra_specs.definitions import OUTFITTER

_CAPABILITIES = 'capabilities:'
# A capability this similar to a known one is treated as a typo.
_TYPO_SIMILARITY = 0.9
_CACHE_SIZE = 4096
_VALID_KEY = re.compile(r'[a-zA-Z0-9_:. -]+')


class Registry:
    """All known definitions. Of two that match a key, the earlier applies.

    :param site_prefixes: Keys that start with one of these are not checked,
        unless Nova defines them.
    """

    def __init__(
        self,
        definitions: Sequence[Definition],
        site_prefixes: Sequence[str] = (),
    ) -> None:
        self.definitions = definitions
        self._site_prefixes = tuple(filter(None, site_prefixes))
        self._by_name = {
            definition.name: definition for definition in definitions
        }
        # Most patterns end in a fixed trait or resource class, and a key need
        # only be compared with those that end as it does.
        self._by_ending: dict[str | None, list[Definition]] = (
            collections.defaultdict(list)
        )
        for definition in definitions:
            if definition.parameters:
                ending = _ending(definition.name)
                is_fixed = ':' in definition.name and '{' not in ending
                self._by_ending[ending if is_fixed else None].append(
                    definition
                )
        self._ranks = {name: rank for rank, name in enumerate(self._by_name)}
        self._suggester = suggestions.Suggester(
            definitions, lambda key: self.find(key) is not None
        )
        # The flavors of one cloud repeat the same few specs.
        self.examine = functools.lru_cache(_CACHE_SIZE)(self._examine)

    def named(self, name: str) -> Definition | None:
        """Return the definition that has this name, or else matches it."""
        return self._by_name.get(name) or self.find(name)

    def suggest(self, key: str) -> str | None:
        """Return the known key that was probably meant."""
        return self._suggester.suggest(key[: checks.MAX_LENGTH])

    def find(self, key: str) -> Definition | None:
        """Return the definition that applies to a key."""
        exact = self._exact(key)
        if exact and exact.source in (NOVA, OUTFITTER):
            return exact
        for definition in self._matching(key):
            if definition is not corrections.ANY_CAPABILITY:
                return definition
        # This one applies only to a capability that nothing else defines.
        fallback = self._by_name.get(corrections.ANY_CAPABILITY.name)
        if fallback and fallback.regex.fullmatch(key):
            name = key.split(':')[1]
            similar = self._suggester.closest_name(
                _CAPABILITIES, name, _TYPO_SIMILARITY
            )
            if similar in (None, name):
                return fallback
        return None

    def explain(self, key: str) -> str:
        """Say which definition applies to a key and why, for the debug log."""
        if len(key) > checks.MAX_LENGTH or not _VALID_KEY.fullmatch(key):
            return 'is not a key that Nova can store'
        definition = self.find(key)
        if self._is_site_key(key, definition):
            return 'is not checked, as it is in extra_spec_prefixes'
        if definition is None:
            return 'has no definition'
        outranked = ''.join(
            f', which outranks {other.name} from {other.source}'
            for other in self._matching(key)
            if other is not definition
        )
        return (
            f'is checked by the definition {definition.name} from '
            f'{definition.source}{outranked}'
        )

    def _exact(self, key: str) -> Definition | None:
        definition = self._by_name.get(key)
        return definition if definition and not definition.parameters else None

    def _matching(self, key: str) -> list[Definition]:
        """Return every definition that matches a key, by rank."""
        matching = [
            definition
            for ending in (_ending(key), None)
            for definition in self._by_ending.get(ending, ())
            if definition.regex.fullmatch(key)
        ]
        if exact := self._exact(key):
            matching.append(exact)
        return sorted(
            matching, key=lambda definition: self._ranks[definition.name]
        )

    def _is_site_key(self, key: str, definition: Definition | None) -> bool:
        is_novas = definition is not None and definition.source == NOVA
        return key.startswith(self._site_prefixes) and not is_novas

    def _examine(
        self, key: str, value: str | None, suggest: bool = True
    ) -> tuple[checks.Finding, ...]:
        """Return what is wrong with a spec.

        :param value: None if it is not known, so that only the key is checked.
        :param suggest: Whether to search for the key that was meant, which
            takes far longer than the rest.
        """

        def bad_key(kind: checks.Kind, problem: str) -> checks.Finding:
            fix = _did_you_mean(self.suggest(key)) if suggest else None
            return checks.Finding(kind, key, problem, fix)

        if unstorable := checks.find_unstorable(key, value or ''):
            return (unstorable,)
        if not _VALID_KEY.fullmatch(key):
            problem = 'a key has only letters, digits, spaces and - _ : .'
            return (bad_key(checks.Kind.UNSTORABLE, problem),)
        definition = self.find(key)
        if self._is_site_key(key, definition):
            return ()
        if definition is None:
            problem = 'this is not a known extra spec.'
            return (bad_key(checks.Kind.UNKNOWN_KEY, problem),)
        findings = []
        if value is not None and (flaw := definition.rule.examine(value)):
            kind = (
                checks.Kind.BAD_VALUE
                if flaw.fatal
                else checks.Kind.DISCOURAGED
            )
            fix = _did_you_mean(flaw.suggestion)
            findings.append(checks.Finding(kind, key, flaw.problem, fix))
        if definition.deprecated:
            replacement = definition.replacement_for(key)
            findings.append(
                checks.Finding(
                    checks.Kind.DISCOURAGED,
                    key,
                    'this key is deprecated.',
                    replacement and f'Use {replacement!r}.',
                )
            )
        return tuple(findings)


def _ending(key: str) -> str:
    return key.rpartition(':')[2]


def _did_you_mean(suggestion: str | None) -> str | None:
    return suggestion and f'Did you mean {suggestion!r}?'
