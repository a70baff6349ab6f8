"""An entry of a device's history, as a host sends it to the audit trail.

The host may run a later release than the API. So an entry keeps the keys that
it does not know, and its states, events and codes are plain strings.
"""

from collections.abc import Iterable, Mapping
import contextlib
import dataclasses
import datetime
import re
from typing import Any, Self

from oslo_utils import timeutils

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import serialization

_DATE = re.compile('(19|[2-9][0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}')


@dataclasses.dataclass(frozen=True, kw_only=True)
class Entry:
    id: str
    #: The name under which its host sent it.
    host: str
    #: Its place in the host's ledger.
    number: int
    device_id: str
    time: datetime.datetime
    old_state: str | None
    state: str
    #: Empty if a ledger of format 1 stored the entry.
    events: tuple[str, ...]
    reason: Reason | None
    serial: str | None
    server: str | None
    project: str | None
    #: The whole entry, as it was sent.
    record: Mapping[str, Any]

    @classmethod
    def parse(cls, host: str, record: Mapping[str, Any]) -> Self:
        """:raises ValueError: If its time or its reason is malformed."""
        try:
            reason = serialization.reason_from(record)
        except (KeyError, TypeError, ValueError):
            raise ValueError('The reason is malformed.') from None
        return cls(
            id=record['id'],
            host=host,
            number=record['number'],
            device_id=record['device_id'],
            time=parse_time(record['time']),
            old_state=record.get('old_state'),
            state=record['state'],
            events=tuple(record.get('events', ())),
            reason=reason,
            serial=sysfs.valid_serial(record.get('serial')),
            server=record.get('instance_id'),
            project=record.get('project_id'),
            record=record,
        )

    @property
    def code(self) -> str | None:
        return self.reason.code if self.reason else None

    @property
    def codes(self) -> set[str]:
        """The code of its reason, and those of that reason's causes."""
        codes, reason = set(), self.reason
        while isinstance(reason, Reason):
            codes.add(reason.code)
            reason = reason.details.get('cause')
        return codes

    @property
    def clean(self) -> Mapping[str, Any] | None:
        """The attempt at cleaning that ended with this entry, if one did."""
        return self.record.get('clean')


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary:
    """What each report says of its host's ledger, besides the entries."""

    has_ledger: bool = True
    #: The highest number that the API has stored, as far as the host knows.
    last_sent: int = 0
    #: How many entries wait, other than those of this report.
    unsent: int = 0
    #: How many entries can never be sent.
    damaged: int = 0
    #: Whether the host has the device of each record, by the record's id.
    devices: Mapping[str, bool] = dataclasses.field(default_factory=dict)


def parse_time(text: str, day_time: str = '00:00:00') -> datetime.datetime:
    """Return an ISO 8601 time in UTC, in whole seconds. UTC is the default.

    :param day_time: The time of day that a date alone stands for.
    :raises ValueError:
    """
    whole = f'{text}T{day_time}' if _DATE.fullmatch(text) else text
    if _DATE.match(text):
        with contextlib.suppress(OverflowError, ValueError):
            moment: datetime.datetime = timeutils.normalize_time(
                timeutils.parse_isotime(whole)
            )
            return moment.replace(microsecond=0)
    raise ValueError(
        f'{text!r} is not a date or a time, such as 2026-12-01 or '
        f'2026-12-01T09:30+01:00.'
    )


def format_time(moment: datetime.datetime | None) -> str | None:
    return f'{moment.isoformat(timespec="seconds")}Z' if moment else None


def in_order(arrived: Iterable[Entry]) -> list[Entry]:
    """Put one device's entries in the order in which they happened.

    Neither numbers nor times are enough, because a restored ledger repeats
    numbers and a clock can step back. Entries nearly always arrive in order,
    so one is moved back only if its number and its time agree on that.
    """
    ordered: list[Entry] = []
    for entry in arrived:
        place = len(ordered)
        while (
            place
            and ordered[place - 1].number > entry.number
            and ordered[place - 1].time >= entry.time
        ):
            place -= 1
        ordered.insert(place, entry)
    return ordered


def serial_of(entries: Iterable[Entry]) -> str | None:
    """Return a device's serial, which its first entries may lack."""
    serials = [entry.serial for entry in entries if entry.serial]
    return serials[-1] if serials else None
