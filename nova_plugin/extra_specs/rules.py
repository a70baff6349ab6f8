"""The rules for the values of extra specs. Operators' packages use these.

A rule accepts the values that Nova's own parser accepts, except those that
would have no effect. Each rule but Pattern runs in linear time.
"""

import abc
from collections.abc import Sequence
import dataclasses
import re
from typing import Any

from oslo_utils import strutils
from oslo_utils import units

from nova_plugin.extra_specs import spelling

# Nova expands a range of CPUs in memory, so a huge range would hang it.
MAX_CPU = 4095


@dataclasses.dataclass(frozen=True)
class Flaw:
    """What a rule finds wrong with a value."""

    problem: str
    #: The value that was probably meant.
    suggestion: str | None = None
    #: False if the value works, but probably not as its author expects.
    fatal: bool = True


class Rule(abc.ABC):
    @abc.abstractmethod
    def examine(self, value: str) -> Flaw | None:
        """Return what is wrong with a value, or None if it is valid."""

    @abc.abstractmethod
    def describe(self) -> str:
        """Say what the values are, as a noun phrase."""

    def schema(self) -> dict[str, Any]:
        """Return as much of the rule as JSON Schema can express."""
        return {'type': 'string'}

    def _is_not(self, value: str, suggestion: str | None = None) -> Flaw:
        return Flaw(f'{value!r} is not {self.describe()}.', suggestion)

    def _if_valid(self, guess: str | None, value: str) -> str | None:
        """Return a guess at what a bad value meant, if the guess is valid."""
        if guess and guess != value and self.examine(guess) is None:
            return guess
        return None


@dataclasses.dataclass(frozen=True)
class Text(Rule):
    def examine(self, value: str) -> Flaw | None:
        return None

    def describe(self) -> str:
        return 'any text'


@dataclasses.dataclass(frozen=True)
class Choice(Rule):
    values: Sequence[str]

    def examine(self, value: str) -> Flaw | None:
        if value in self.values:
            return None
        # The closest choice to "not required" is its opposite: suggest none.
        if re.match(
            r'(no|not|non|un)(?![a-z])|un(?=req)|!', value.lower().strip()
        ):
            return self._is_not(value)
        return self._is_not(
            value, spelling.Vocabulary(self.values).closest(value, 0.6)
        )

    def describe(self) -> str:
        return f'one of {", ".join(self.values)}'

    def schema(self) -> dict[str, Any]:
        return {'type': 'string', 'enum': list(self.values)}


@dataclasses.dataclass(frozen=True)
class Boolean(Rule):
    def examine(self, value: str) -> Flaw | None:
        try:
            strutils.bool_from_string(value, strict=True)
        except ValueError:
            synonyms = {'enabled': 'true', 'disabled': 'false'}
            words = spelling.Vocabulary(['true', 'false', *synonyms])
            word = words.closest(value)
            return self._is_not(value, word and synonyms.get(word, word))
        return None

    def describe(self) -> str:
        return 'true or false'

    def schema(self) -> dict[str, Any]:
        return {'type': 'boolean'}


@dataclasses.dataclass(frozen=True)
class Integer(Rule):
    minimum: int | None = None
    maximum: int | None = None
    #: Whether a space, a plus or a leading zero is an error.
    plain: bool = False

    def examine(self, value: str) -> Flaw | None:
        try:
            number = int(value)
        except ValueError:
            whole = re.sub(r'\.0+$', '', value)
            return self._is_not(value, self._if_valid(whole, value))
        if (self.minimum is not None and number < self.minimum) or (
            self.maximum is not None and number > self.maximum
        ):
            return self._is_not(value)
        if self.plain and value != str(number):
            return Flaw(
                f'{value!r} must be written in digits alone, with no leading '
                f'zero.',
                str(number),
            )
        return None

    def describe(self) -> str:
        match self.minimum, self.maximum:
            case None, None:
                return 'a whole number'
            case minimum, None:
                return f'a whole number of at least {minimum}'
            case None, maximum:
                return f'a whole number of at most {maximum}'
            case minimum, maximum:
                return f'a whole number from {minimum} to {maximum}'

    def schema(self) -> dict[str, Any]:
        limits = {'minimum': self.minimum, 'maximum': self.maximum}
        given = {
            name: limit for name, limit in limits.items() if limit is not None
        }
        return {'type': 'integer', **given}


@dataclasses.dataclass(frozen=True)
class Pattern(Rule):
    """A regular expression. Its author must keep it from backtracking."""

    pattern: re.Pattern[str]
    description: str | None = None

    def examine(self, value: str) -> Flaw | None:
        return None if self.pattern.fullmatch(value) else self._is_not(value)

    def describe(self) -> str:
        return self.description or f'of the form {self.pattern.pattern}'

    def schema(self) -> dict[str, Any]:
        return {'type': 'string', 'pattern': f'^(?:{self.pattern.pattern})$'}


@dataclasses.dataclass(frozen=True)
class CpuList(Rule):
    #: Whether a list that starts with an exclusion starts from all CPUs.
    is_mask: bool = False

    def examine(self, value: str) -> Flaw | None:
        # In each of these, bit N stands for CPU N.
        included = excluded = 0
        for item in filter(None, map(str.strip, value.split(','))):
            try:
                ends = [
                    int(end) for end in item.removeprefix('^').split('-', 1)
                ]
            except ValueError:
                with_commas = re.sub(r'[\s;]+', ',', value.strip())
                return self._is_not(value, self._if_valid(with_commas, value))
            first, last = ends[0], ends[-1]
            if first > last:
                ascending = value.replace(
                    item, item.replace(item.lstrip('^'), f'{last}-{first}')
                )
                return Flaw(
                    f'the range {item!r} runs backwards.',
                    ascending if last >= 0 else None,
                )
            if last > MAX_CPU:
                return Flaw(f'{item!r} is beyond CPU {MAX_CPU}.')
            cpus = (2 << last) - (1 << first)
            if item.startswith('^'):
                excluded |= cpus
            else:
                included |= cpus
        from_all = self.is_mask and value.strip().startswith('^')
        if not (from_all or included & ~excluded):
            return Flaw(f'{value!r} selects no CPU.')
        return None

    def describe(self) -> str:
        return 'a list of CPUs such as 0-3,^2,8'


@dataclasses.dataclass(frozen=True)
class PageSize(Rule):
    _NAMES = ('small', 'large', 'any')

    def examine(self, value: str) -> Flaw | None:
        if value in self._NAMES:
            return None
        try:
            size = (
                int(value) * units.Ki
                if value.isdigit()
                else strutils.string_to_bytes(value, return_int=True)
            )
        except (OverflowError, ValueError):
            return self._is_not(value, self._suggest(value))
        if size < units.Ki:
            return Flaw(f'{value!r} is smaller than any page.')
        if not value.isdigit() and not value.rstrip().endswith('B'):
            return Flaw(
                f'{value!r} is read as bits, which makes it an eighth of the '
                f'size in bytes.',
                self._suggest(value),
                fatal=False,
            )
        if size.bit_count() > 1 or not 4 * units.Ki <= size <= 16 * units.Gi:
            return Flaw(
                f'{value!r} is {size // units.Ki} KiB, and no common host has '
                f'such pages.',
                fatal=False,
            )
        return None

    def _suggest(self, value: str) -> str | None:
        size = re.fullmatch(
            r'([0-9.]+) *([kmgt])(i?)(?:b|bit|bytes?)?', value.strip().lower()
        )
        if size:
            guess = f'{size[1]}{size[2].upper()}{size[3]}B'
            return self._if_valid(guess, value)
        return spelling.Vocabulary(self._NAMES).closest(value)

    def describe(self) -> str:
        return 'small, large, any, or a size such as 2MB, 1GB or 2048 (in KiB)'


@dataclasses.dataclass(frozen=True)
class Aliases(Rule):
    def examine(self, value: str) -> Flaw | None:
        if all(map(self._is_request, value.split(','))):
            return None
        items = [
            re.sub(r'(?<=\w)[ ;=]+(\d+)$', r':\1', item)
            for item in value.split(',')
        ]
        counted = ','.join(
            item if ':' in item else f'{item.strip()}:1'
            for item in items
            if item.strip()
        )
        return self._is_not(value, self._if_valid(counted, value))

    @staticmethod
    def _is_request(item: str) -> bool:
        name, _, count = item.partition(':')
        return bool(name.strip()) and Integer(1).examine(count) is None

    def describe(self) -> str:
        return (
            'a list of aliases with counts of at least 1, such as gpu:1,nvme:2'
        )


@dataclasses.dataclass(frozen=True)
class Labels(Rule):
    def examine(self, value: str) -> Flaw | None:
        # Nova skips an empty label, and would read "a;b" as a single label.
        labels = list(filter(None, map(str.strip, value.split(','))))
        if labels and not any(re.search(r'[:;\s]', label) for label in labels):
            return None
        return self._is_not(value)

    def describe(self) -> str:
        return 'a list of labels such as SMALL,LARGE'
