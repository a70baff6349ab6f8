"""Checking extra specs against a registry, in one of three modes."""

from collections.abc import Mapping
import dataclasses
import enum
from typing import Protocol


class Mode(enum.StrEnum):
    STRICT = 'strict'
    PERMISSIVE = 'permissive'
    OFF = 'off'


class Kind(enum.Enum):
    UNKNOWN_KEY = enum.auto()
    BAD_VALUE = enum.auto()


@dataclasses.dataclass(frozen=True)
class Finding:
    """One thing wrong with one extra spec."""

    kind: Kind
    key: str
    problem: str
    suggestion: str | None = None

    def __str__(self) -> str:
        hint = f" Did you mean '{self.suggestion}'?" if self.suggestion else ''
        return f'{self.key}: {self.problem}{hint}'


class Registry(Protocol):
    def examine(self, key: str, value: str) -> Finding | None: ...


@dataclasses.dataclass(frozen=True)
class Verdict:
    errors: list[Finding]
    warnings: list[Finding]


def check(
    specs: Mapping[str, object], mode: Mode, registry: Registry
) -> Verdict:
    """Sort the findings into those that refuse the write and the rest."""
    verdict = Verdict(errors=[], warnings=[])
    if mode is Mode.OFF:
        return verdict
    for key, value in specs.items():
        # JSON numbers are allowed, and Nova stores them as text.
        finding = registry.examine(key, str(value))
        if finding is None:
            continue
        if mode is Mode.PERMISSIVE and finding.kind is Kind.UNKNOWN_KEY:
            verdict.warnings.append(finding)
        else:
            verdict.errors.append(finding)
    return verdict
