"""The rules for the values of extra specs. None takes more than linear time.

A rule accepts what Nova's own parser does, less what then means nothing.
"""

import abc
from collections.abc import Sequence
import dataclasses
import re
from typing import Any

from oslo_utils import strutils
from oslo_utils import units

from nova_plugin.extra_specs import nearest

# Nova expands a range of CPUs in memory, so a vast one would hang it.
MAX_CPU = 4095


@dataclasses.dataclass(frozen=True)
class Flaw:
    problem: str
    #: The value that was probably meant.
    suggestion: str | None = None
    #: False if the value works, but hardly as its author expects.
    fatal: bool = True


class Rule(abc.ABC):
    @abc.abstractmethod
    def examine(self, value: str) -> Flaw | None: ...

    @abc.abstractmethod
    def describe(self) -> str:
        """Say what the values are, as a noun phrase."""

    def schema(self) -> dict[str, Any]:
        """Return as much of the rule as JSON Schema can say."""
        return {'type': 'string'}

    def _is_not(self, value: str, suggestion: str | None = None) -> Flaw:
        return Flaw(f'{value!r} is not {self.describe()}.', suggestion)

    def _if_valid(self, value: str | None, instead_of: str) -> str | None:
        if value and value != instead_of and self.examine(value) is None:
            return value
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
        # What is most like "not required" is its opposite.
        if re.match(
            r'(no|not|non|un)(?![a-z])|un(?=req)|!', value.lower().strip()
        ):
            return self._is_not(value)
        return self._is_not(
            value, nearest.Words(self.values).nearest(value, 0.6)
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
            word = nearest.Words(['true', 'false', *synonyms]).nearest(value)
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
            return Flaw(f'{value!r} is not written plainly.', str(number))
        return None

    def describe(self) -> str:
        match self.minimum, self.maximum:
            case None, None:
                return 'a whole number'
            case least, None:
                return f'a whole number of at least {least}'
            case None, most:
                return f'a whole number of at most {most}'
            case least, most:
                return f'a whole number from {least} to {most}'

    def schema(self) -> dict[str, Any]:
        limits = {'minimum': self.minimum, 'maximum': self.maximum}
        given = {x: y for x, y in limits.items() if y is not None}
        return {'type': 'integer', **given}


@dataclasses.dataclass(frozen=True)
class Pattern(Rule):
    """A regular expression, which is as quick as its author made it."""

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
    #: Whether a list that opens with an exclusion starts from all CPUs.
    is_mask: bool = False

    def examine(self, value: str) -> Flaw | None:
        # Bit N stands for CPU N. The second number has the excluded ones.
        bits = [0, 0]
        for item in filter(None, map(str.strip, value.split(','))):
            try:
                ends = [int(x) for x in item.removeprefix('^').split('-', 1)]
            except ValueError:
                commas = re.sub(r'[\s;]+', ',', value.strip())
                return self._is_not(value, self._if_valid(commas, value))
            first, last = ends[0], ends[-1]
            if first > last:
                turned = value.replace(
                    item, item.replace(item.lstrip('^'), f'{last}-{first}')
                )
                return Flaw(
                    f'the range {item!r} runs backwards.',
                    turned if last >= 0 else None,
                )
            if last > MAX_CPU:
                return Flaw(f'{item!r} is beyond CPU {MAX_CPU}.')
            bits[item.startswith('^')] |= (2 << last) - (1 << first)
        from_all = self.is_mask and value.strip().startswith('^')
        if not (from_all or bits[0] & ~bits[1]):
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
            return self._is_not(value, self._meant(value))
        if size < units.Ki:
            return Flaw(f'{value!r} is smaller than any page.')
        if not value.isdigit() and not value.rstrip().endswith('B'):
            return Flaw(
                f'{value!r} is in bits, and an eighth of what it seems.',
                self._meant(value),
                fatal=False,
            )
        if size.bit_count() > 1 or not 4 * units.Ki <= size <= 16 * units.Gi:
            return Flaw(
                f'{value!r} is {size // units.Ki} KiB, and no common host has '
                f'such pages.',
                fatal=False,
            )
        return None

    def _meant(self, value: str) -> str | None:
        size = re.fullmatch(
            r'([0-9.]+) *([kmgt])(i?)(?:b|bit|bytes?)?', value.strip().lower()
        )
        if size:
            spelt = f'{size[1]}{size[2].upper()}{size[3]}B'
            return self._if_valid(spelt, value)
        return nearest.Words(self._NAMES).nearest(value)

    def describe(self) -> str:
        return 'small, large, any, or a size such as 2MB, 1GB or 2048 (in KiB)'


@dataclasses.dataclass(frozen=True)
class Aliases(Rule):
    def examine(self, value: str) -> Flaw | None:
        if all(map(self._is_request, value.split(','))):
            return None
        items = [
            re.sub(r'(?<=\w)[ ;=]+(\d+)$', r':\1', x) for x in value.split(',')
        ]
        counted = ','.join(
            x if ':' in x else f'{x.strip()}:1' for x in items if x.strip()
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
        # Nova passes over an empty label, and would take "a;b" for one.
        labels = list(filter(None, map(str.strip, value.split(','))))
        if labels and not any(re.search(r'[:;\s]', x) for x in labels):
            return None
        return self._is_not(value)

    def describe(self) -> str:
        return 'a list of labels such as SMALL,LARGE'
