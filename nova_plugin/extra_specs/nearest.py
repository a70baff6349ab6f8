"""Finding the word that somebody meant."""

from collections.abc import Iterable
import difflib
import heapq
import re

_CLOSE = 0.75
# Comparing two words in order is slow, so only so many are.
_SHORTLIST = 5


def fold(text: str) -> str:
    """Drop what people get wrong most: letter case and separators."""
    return re.sub(r'[\W_]+', '', text).casefold()


class Words:
    def __init__(self, words: Iterable[str]) -> None:
        self._words: dict[str, str] = {}
        for word in words:
            self._words.setdefault(fold(word), word)
        self._by_letters = {
            ''.join(sorted(x)): y for x, y in self._words.items()
        }
        self._pairs = {x: _pairs(x) for x in self._words}

    def nearest(self, text: str, likeness: float = _CLOSE) -> str | None:
        folded = fold(text)
        if folded in self._words:
            return self._words[folded]
        if likeness == 1:
            return None
        if swapped := self._by_letters.get(''.join(sorted(folded))):
            return swapped
        pairs = _pairs(folded)
        shortlist = heapq.nsmallest(
            _SHORTLIST, self._pairs, key=lambda x: len(self._pairs[x] ^ pairs)
        )
        found = difflib.get_close_matches(folded, shortlist, 1, likeness)
        return self._words[found[0]] if found else None


def _pairs(word: str) -> frozenset[str]:
    marked = f'^{word}$'
    return frozenset(marked[x : x + 2] for x in range(len(marked) - 1))
