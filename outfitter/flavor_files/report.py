"""What the linter and ``flavor validate`` both report, and when they fail."""

import argparse
from collections.abc import Collection, Iterable, Iterator
import dataclasses
from typing import Protocol

from outfitter.flavor_files import documents
from outfitter.flavor_files.flavors import Flavor

ERROR = 'error'
#: The level of advice on a flavor that no host could ever start.
UNBOOTABLE = 'unbootable'
#: The severity of a field that a template has yet to fill in.
UNCHECKED = 'unchecked'

# From the most serious.
_LEVELS = (ERROR, UNBOOTABLE, 'warning', 'advice', UNCHECKED)
_NEVER = 'never'


class Finding(Protocol):
    @property
    def key(self) -> str: ...
    @property
    def problem(self) -> str: ...
    @property
    def fix(self) -> str | None: ...
    @property
    def unbootable(self) -> bool: ...


@dataclasses.dataclass(frozen=True)
class Row:
    file: str | None
    line: int | None
    flavor: str | None
    key: str | None
    severity: str
    problem: str
    fix: str | None = None
    unbootable: bool = False

    @property
    def level(self) -> str:
        return UNBOOTABLE if self.unbootable else self.severity


def add_fail_on(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        '--fail-on',
        choices=(*_LEVELS, _NEVER),
        default=default,
        help=(
            'Exit with 1 if a finding is at this level, or at one that is '
            f'listed before it (default: {default})'
        ),
    )


def fails(rows: Iterable[Row], fail_on: str) -> bool:
    if fail_on == _NEVER:
        return False
    failing = _LEVELS[: _LEVELS.index(fail_on) + 1]
    return any(row.level in failing for row in rows)


def rows_of(
    file: str | None, flavor: Flavor, findings: Iterable[tuple[str, Finding]]
) -> Iterator[Row]:
    """Yield a row for each finding and its severity, and for each template."""
    for severity, finding in findings:
        yield Row(
            *(file, flavor.line_of(finding.key), flavor.name, finding.key),
            *(severity, finding.problem, finding.fix, finding.unbootable),
        )
    for name in flavor.templates():
        is_field = name != documents.MORE
        yield Row(
            file,
            flavor.line_of(name),
            flavor.name,
            name if is_field else None,
            UNCHECKED,
            'this value comes from a template or a parameter, and was not '
            'checked.'
            if is_field
            else 'this comes from a template or another file, and was not '
            'checked.',
        )


def count(flavors: Collection[Flavor]) -> str:
    """Say how many flavors were checked."""
    checked = _counted(sum(flavor.is_flavor for flavor in flavors), 'flavor')
    if sets := sum(
        bool(flavor.known_specs) for flavor in flavors if not flavor.is_flavor
    ):
        checked += f' and {_counted(sets, "set")} of extra specs'
    return f'{checked} checked.'


def _counted(number: int, noun: str) -> str:
    return f'{number} {noun}{"" if number == 1 else "s"}'
