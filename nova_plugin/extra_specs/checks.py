"""What a check can find, and how much each finding counts in each mode."""

import dataclasses
import enum


class Mode(enum.StrEnum):
    STRICT = 'strict'
    PERMISSIVE = 'permissive'
    OFF = 'off'


class Kind(enum.Enum):
    UNSTORABLE = enum.auto()
    UNKNOWN_KEY = enum.auto()
    BAD_VALUE = enum.auto()
    #: It works, but is deprecated or misleading.
    DOUBT = enum.auto()
    #: Several specs, or a spec and the flavor's size, do not go together.
    COMBINATION = enum.auto()


class Severity(enum.StrEnum):
    #: Only this refuses a write.
    ERROR = 'error'
    WARNING = 'warning'
    ADVICE = 'advice'


@dataclasses.dataclass(frozen=True)
class Finding:
    kind: Kind
    key: str
    problem: str
    fix: str | None = None

    def __str__(self) -> str:
        return ' '.join(filter(None, [f'{self.key}:', self.problem, self.fix]))


def severity(finding: Finding, mode: Mode) -> Severity | None:
    """Return how much a finding of one spec counts; None if not at all."""
    match finding.kind:
        case Kind.UNSTORABLE:
            return Severity.ERROR
        case _ if mode is Mode.OFF:
            return None
        case Kind.BAD_VALUE:
            return Severity.ERROR
        case Kind.UNKNOWN_KEY if mode is Mode.STRICT:
            return Severity.ERROR
        case _:
            return Severity.WARNING
