"""Following a drive from one host's ledger to another's.

A drive has a record in the ledger of each host that it has been in, and gets a
new one when its host is reinstalled. The records are matched by its serial.
Some drives share a serial, so a match alone does not show that one has moved.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
import dataclasses
import datetime
import heapq
import itertools
import operator

from nova_plugin.one_time_use.audit.entries import Entry
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.transitions import State

_BY_TIME = operator.attrgetter('time')
# Only its write counters show that a drive was away while its host was off.
_SIGNS_OF_ABSENCE = {Code.WAS_AWAY, Code.WRITTEN}


@dataclasses.dataclass(frozen=True)
class Stay:
    """The part of a record from one arrival of its device to the next."""

    record: Sequence[Entry]
    places: range
    #: None if the arrival is no longer on record.
    arrived_at: datetime.datetime | None
    #: The last time at which the device is known to have been in the host.
    last_seen: datetime.datetime
    #: Whether the host has said that the device left.
    has_ended: bool

    @property
    def slot(self) -> tuple[str, str]:
        first = self.record[self.places.start]
        return first.host.lower(), first.record['address']

    def spans(self, moment: datetime.datetime) -> bool:
        return self.record[self.places.start].time <= moment <= self.last_seen


def split(record: Sequence[Entry], gone: Collection[str]) -> list[Stay]:
    starts = [
        place
        for place, entry in enumerate(record)
        if not place
        or (_has_been_away(entry) and not _has_been_away(record[place - 1]))
    ]
    stays = []
    for start, end in zip(starts, [*starts[1:], len(record)], strict=False):
        first = record[start]
        seen = [e.time for e in record[start:end] if _shows_presence(e)]
        stays.append(
            Stay(
                record,
                range(start, end),
                first.time if is_arrival(first) else None,
                max([first.time, *seen]),
                end < len(record) or first.device_id in gone,
            )
        )
    return stays


def is_arrival(entry: Entry) -> bool:
    return entry.old_state is None or _has_been_away(entry)


def _has_been_away(entry: Entry) -> bool:
    return not _SIGNS_OF_ABSENCE.isdisjoint(entry.codes)


def _shows_presence(entry: Entry) -> bool:
    """Say whether a host could only have recorded this with the device in it.

    A server can be deleted, or a record released, after its device has gone.
    """
    return entry.state != entry.old_state and entry.state in (
        State.IN_USE,
        State.CLEANING,
    )


def is_serial_shared(stays: Sequence[Stay]) -> bool:
    """Say whether two of the records have had a device at the same time."""
    return sum(not stay.has_ended for stay in stays) > 1 or any(
        other.arrived_at and stay.spans(other.arrived_at)
        for stay, other in itertools.permutations(stays, 2)
        if other.record is not stay.record
    )


def later(
    stay: Stay, place: int, stays: Iterable[Stay], is_shared: bool
) -> Iterator[Entry]:
    """Return what happened to a drive after an entry, wherever it was.

    Another record counts only if the drive has left this host, and arrived
    there after it was last seen here.

    :param stays: The stays in all of the drive's records.
    :param is_shared: Whether several drives or ports have the serial. One is
        then followed only in its slot, as when its host is reinstalled.
    """
    record = stay.record
    elsewhere = [
        map(other.record.__getitem__, other.places)
        for other in stays
        if stay.has_ended
        and other.record is not record
        and other.arrived_at
        and other.arrived_at > stay.last_seen
        and (not is_shared or other.slot == stay.slot)
    ]
    here = map(record.__getitem__, range(place + 1, len(record)))
    return heapq.merge(here, *elsewhere, key=_BY_TIME)
