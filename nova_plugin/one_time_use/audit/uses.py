"""Deriving a drive's uses, and the outcome of each, from its history.

A use begins in one record of the drive. It is followed through that record and
any later ones, until the drive is erased or another server has it. Nothing
that happens after that can change the use's outcome.
"""

from collections.abc import Collection, Iterable, Sequence
import dataclasses
import datetime
import enum

from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.audit import stays
from nova_plugin.one_time_use.audit.entries import Entry
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.records import Result
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

_UNDOING = {Event.CLAIM_FAILED, Event.CLAIM_RETRIED}


class Outcome(enum.StrEnum):
    """What has become of the data of one use."""

    IN_USE = 'in-use'
    WAITING = 'waiting'
    ERASED = 'erased'
    #: A clean succeeded, but none of its cleaners erases data.
    RESET = 'reset'
    FAILED = 'failed'
    #: An operator ran ``release``, or set ``reserved=0``.
    RELEASED = 'released'
    #: Another server had the device with no clean and no release in between.
    REUSED = 'reused'


_UNSETTLED = (Outcome.IN_USE, Outcome.WAITING, Outcome.FAILED)


@dataclasses.dataclass
class Use:
    """The time for which one server had one device."""

    first: Entry
    #: The entry that gave the use its outcome.
    deciding: Entry
    serial: str | None
    server: str | None = None
    project: str | None = None
    outcome: Outcome = Outcome.IN_USE
    ended_at: datetime.datetime | None = None
    #: The operator's release, which stays on record if an erase follows it.
    release: Entry | None = None
    #: When the next use began, if the device had not been erased by then.
    reused_at: datetime.datetime | None = None

    @property
    def is_finished(self) -> bool:
        return self.outcome not in _UNSETTLED

    @property
    def last_time(self) -> datetime.datetime:
        times = (self.first.time, self.deciding.time, self.ended_at)
        return max(filter(None, times))


def derive(
    histories: Sequence[Sequence[Entry]], gone: Collection[str] = ()
) -> list[Use]:
    """Return the uses of one drive.

    :param histories: The entries of each of the drive's records, in order.
    :param gone: The ids of the records whose hosts no longer have the drive.
    """
    records = [_with_lost_claims(_without_undone_claims(h)) for h in histories]
    serial = entries.serial_of(entry for h in histories for entry in h)
    all_stays = [
        stay for record in records for stay in stays.split(record, gone)
    ]
    is_shared = stays.is_serial_shared(all_stays)
    beginnings = [
        (stay.record[place], stays.later(stay, place, all_stays, is_shared))
        for stay in all_stays
        for place in stay.places
        if _may_begin_use(stay.record, place)
    ]
    if len(records) > 1:
        # A use has to be found before one that only continues it.
        beginnings.sort(key=lambda beginning: beginning[0].time)
    uses = []
    continued: set[str] = set()
    for first, later in beginnings:
        if first.id not in continued:
            uses.append(_follow(Use(first, first, serial), later, continued))
    return uses


def _without_undone_claims(history: Sequence[Entry]) -> list[Entry]:
    """Leave out the claims that were taken back before a guest had it."""
    kept: list[Entry] = []
    for entry in history:
        if not _undoes_claim(entry):
            kept.append(entry)
            continue
        while kept and kept[-1].state == State.IN_USE:
            if kept.pop().old_state != State.IN_USE:
                break
    return kept


def _undoes_claim(entry: Entry) -> bool:
    if entry.events:
        return not _UNDOING.isdisjoint(entry.events)
    # In format 1, nothing else took a device from in use straight to clean.
    return entry.old_state == State.IN_USE and entry.state in (
        State.AVAILABLE,
        State.RETURNING,
    )


def _with_lost_claims(history: Sequence[Entry]) -> list[Entry]:
    """Add a beginning for each use of which only the end has arrived."""
    whole: list[Entry] = []
    servers: set[str | None] = {None}
    for entry in history:
        if entry.state == State.IN_USE:
            servers.add(entry.server)
        elif entry.old_state == State.IN_USE and entry.server not in servers:
            servers.add(entry.server)
            whole.append(
                dataclasses.replace(entry, state=State.IN_USE, reason=None)
            )
        whole.append(entry)
    return whole


def _may_begin_use(record: Sequence[Entry], place: int) -> bool:
    entry = record[place]
    if entry.state != State.IN_USE:
        return False
    return not place or (
        record[place - 1].state,
        record[place - 1].server,
    ) != (
        State.IN_USE,
        entry.server,
    )


def _follow(use: Use, later: Iterable[Entry], continued: set[str]) -> Use:
    """Follow a use to its outcome.

    :param continued: Gets the ids of the entries that continue this use.
    """
    _hold(use, use.first)
    holder = use.first.device_id
    for entry in later:
        if entry.state != State.IN_USE:
            if not use.ended_at and (
                entry.device_id == holder or stays.is_arrival(entry)
            ):
                _end(use, entry)
            if use.ended_at:
                _settle(use, entry)
            if use.outcome is Outcome.ERASED:
                break
        elif _continues(use, entry):
            continued.add(entry.id)
            holder = entry.device_id
            _hold(use, entry)
        else:
            _reuse(use, entry)
            break
    return use


def _server_in(entry: Entry) -> str | None:
    # With only an allocation to go by, a record still names its last server.
    return None if entry.code == Code.ALLOCATED else entry.server


def _continues(use: Use, entry: Entry) -> bool:
    server = _server_in(entry)
    if use.outcome is Outcome.IN_USE:
        return use.server in (None, server) or server is None
    # A displaced device has been put back, or a lost ledger has been rebuilt.
    return (
        use.outcome is Outcome.WAITING
        and server is not None
        and server == use.server
        and Event.CLAIMED not in entry.events
    )


def _hold(use: Use, entry: Entry) -> None:
    use.outcome, use.deciding, use.ended_at = Outcome.IN_USE, use.first, None
    if _server_in(entry):
        use.server = entry.server
        use.project = entry.project or use.project


def _end(use: Use, entry: Entry) -> None:
    # The host's clock may have stepped back.
    use.ended_at = max(entry.time, use.first.time)
    use.outcome, use.deciding = Outcome.WAITING, entry


def _reuse(use: Use, entry: Entry) -> None:
    if not use.ended_at:
        _end(use, entry)
    # A release can give a displaced device to the server at its address.
    if _is_release(entry):
        _settle(use, entry)
    if not use.is_finished:
        use.outcome, use.deciding = Outcome.REUSED, entry
    use.reused_at = entry.time


def _settle(use: Use, entry: Entry) -> None:
    if _is_release(entry):
        if not use.is_finished:
            use.outcome, use.deciding = Outcome.RELEASED, entry
            use.release = entry
    elif outcome := _outcome_of_clean(entry):
        use.outcome, use.deciding = outcome, entry
    elif entry.code == Code.ONLY_RESET:
        use.outcome, use.deciding = Outcome.WAITING, entry
    elif use.outcome is Outcome.WAITING and entry.reason:
        # The latest reason says what the device is waiting for.
        use.deciding = entry


def _is_release(entry: Entry) -> bool:
    """Say whether an entry is a release. Later ones repeat its reason."""
    if entry.events:
        return Event.RELEASED in entry.events or (
            Event.UNRESERVED in entry.events
        )
    if entry.code == Code.UNRESERVED:
        return entry.old_state == State.DIRTY
    return entry.code == Code.RELEASED and entry.state == State.RETURNING


def _outcome_of_clean(entry: Entry) -> Outcome | None:
    if not entry.clean:
        return None
    result = entry.clean['result']
    if result == Result.INTERRUPTED:
        return Outcome.FAILED if entry.state == State.QUARANTINED else None
    # Firmware that a server chose can report an erase that it has not done.
    if entry.state == State.DIRTY or Code.FIRMWARE_CHANGED in entry.codes:
        return Outcome.FAILED
    # A drive can be erased, and then quarantined because it is worn.
    if entry.record.get('erased'):
        return Outcome.ERASED
    return Outcome.RESET if result == Result.SUCCEEDED else Outcome.FAILED
