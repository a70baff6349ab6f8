"""Why a host cannot take a server."""

from collections.abc import Iterable, Mapping, Sequence
import dataclasses
import enum
from typing import Any


class Kind(enum.StrEnum):
    #: The host could not take the server even if it were empty.
    NEVER = 'never'
    #: Other servers are using what the server needs.
    FULL = 'full'
    #: The one-time-use devices that it needs are there, but not clean.
    DIRTY = 'dirty'
    #: The host is disabled, down or reserved.
    UNAVAILABLE = 'unavailable'


@dataclasses.dataclass(frozen=True)
class Reason:
    kind: Kind
    #: The trait, resource class, aggregate, filter or service in the way.
    subject: str
    problem: str
    fix: str | None = None
    #: The extra specs, image properties and other fields that ask for it.
    asked_by: tuple[str, ...] = ()

    def view(self, hosts: Sequence[Mapping[str, str]] = ()) -> dict[str, Any]:
        return {
            'kind': self.kind.value,
            'subject': self.subject,
            'asked_by': list(self.asked_by),
            'problem': self.problem,
            'fix': self.fix,
            'hosts': list(hosts),
        }


def listed(names: Iterable[str], conjunction: str = 'and') -> str:
    *others, last = names
    return f'{", ".join(others)} {conjunction} {last}' if others else last


def asks(sources: Sequence[str]) -> str:
    """Return the subject and verb of a clause such as "a and b ask"."""
    verb = 'ask' if len(sources) > 1 else 'asks'
    return f'{listed(sources or ["the request"])} {verb}'
