"""The findings of a check, and their severity in each validation mode."""

import dataclasses
import enum
import re

#: The length of the key and value columns in Nova's database.
MAX_LENGTH = 255

# Those columns are MySQL's three-byte UTF-8. No UTF-8 holds a surrogate.
_UNSTORABLE_CHARACTER = re.compile('[\ud800-\udfff\U00010000-\U0010ffff]')


class Mode(enum.StrEnum):
    STRICT = 'strict'
    PERMISSIVE = 'permissive'
    OFF = 'off'


class Kind(enum.Enum):
    #: Nova's API or database does not accept the key or the value.
    UNSTORABLE = enum.auto()
    UNKNOWN_KEY = enum.auto()
    BAD_VALUE = enum.auto()
    #: The spec works, but is deprecated or misleading.
    DISCOURAGED = enum.auto()
    #: Several specs, or a spec and the flavor's size, do not go together.
    COMBINATION = enum.auto()


class Severity(enum.StrEnum):
    #: A write is refused only for an error.
    ERROR = 'error'
    WARNING = 'warning'
    ADVICE = 'advice'


@dataclasses.dataclass(frozen=True)
class Finding:
    kind: Kind
    key: str
    problem: str
    fix: str | None = None
    #: Whether no host could ever start a server of the flavor.
    unbootable: bool = False

    def __str__(self) -> str:
        return ' '.join(filter(None, [f'{self.key}:', self.problem, self.fix]))


def find_unstorable(key: str, value: str) -> Finding | None:
    """Return the reason why Nova's database cannot hold a spec, if any."""
    if max(len(key), len(value)) > MAX_LENGTH:
        problem = f'a key or value has at most {MAX_LENGTH} characters.'
    elif character := _UNSTORABLE_CHARACTER.search(value):
        problem = f"Nova's database cannot hold {character[0]!a} in a value."
    else:
        return None
    return Finding(Kind.UNSTORABLE, key, problem)


def severity(finding: Finding, mode: Mode) -> Severity | None:
    """Return the severity of a finding, or None if the mode ignores it."""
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
