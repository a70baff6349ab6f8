"""Finding the known word that is closest to a misspelt one."""

from collections.abc import Iterable
import difflib
import heapq
import itertools
import re

#: As a similarity: only letter case and separators may differ.
EXACT = 1.0

_DEFAULT_SIMILARITY = 0.75
# difflib is slow, so it sees only the words with the most similar bigrams.
_SHORTLIST_SIZE = 5


class Vocabulary:
    def __init__(self, words: Iterable[str]) -> None:
        # The tables are keyed by the normalized form of each word.
        self._words: dict[str, str] = {}
        for word in words:
            self._words.setdefault(_normalize(word), word)
        self._anagrams = {
            ''.join(sorted(normalized)): word
            for normalized, word in self._words.items()
        }
        self._bigrams = {word: _bigrams(word) for word in self._words}

    def closest(
        self, text: str, similarity: float = _DEFAULT_SIMILARITY
    ) -> str | None:
        """Return the word that was probably meant, if there is one.

        :param similarity: How alike the two must be, from 0 to 1.
        """
        normalized = _normalize(text)
        if normalized in self._words:
            return self._words[normalized]
        if similarity == EXACT:
            return None
        if anagram := self._anagrams.get(''.join(sorted(normalized))):
            return anagram
        bigrams = _bigrams(normalized)
        shortlist = heapq.nsmallest(
            _SHORTLIST_SIZE,
            self._bigrams,
            key=lambda word: len(self._bigrams[word] ^ bigrams),
        )
        close = difflib.get_close_matches(normalized, shortlist, 1, similarity)
        return self._words[close[0]] if close else None


def _normalize(text: str) -> str:
    """Drop letter case and separators, which are the commonest mistakes."""
    return re.sub(r'[\W_]+', '', text).casefold()


def _bigrams(word: str) -> frozenset[tuple[str, str]]:
    """Return the pairs of adjacent letters, with the word's start and end."""
    return frozenset(itertools.pairwise(f'^{word}$'))
