"""What the ledger knows of a device, and the states that it goes through."""

import dataclasses
import datetime
import enum
from typing import Any, Self

from oslo_utils import timeutils


class State(enum.StrEnum):
    AVAILABLE = 'available'
    IN_USE = 'in-use'
    DIRTY = 'dirty'
    CLEANING = 'cleaning'
    QUARANTINED = 'quarantined'
    #: Clean, but Placement may still have it reserved.
    RETURNING = 'returning'


class Result(enum.StrEnum):
    SUCCEEDED = 'succeeded'
    FAILED = 'failed'
    INTERRUPTED = 'interrupted'
    QUARANTINED = 'quarantined'


def now() -> str:
    moment: datetime.datetime = timeutils.utcnow()
    return f'{moment.isoformat(timespec="seconds")}Z'


@dataclasses.dataclass(frozen=True)
class Reservation:
    """A provider's inventory, as Placement had it at one moment."""

    provider: str
    resource_class: str
    generation: int

    def precedes(self, other: Self) -> bool:
        """Say whether the other is a later version of the same inventory."""
        return (
            self.provider == other.provider
            and self.resource_class == other.resource_class
            and self.generation < other.generation
        )


@dataclasses.dataclass(frozen=True)
class Facts:
    """What the host and its ``device_spec`` say of a device."""

    address: str
    #: ``vendor:product``
    model: str
    serial: str | None = None
    resource_class: str | None = None
    flagged: bool = True
    #: False with a ``physical_network``, since Nova then makes no provider.
    in_placement: bool = True
    #: False if the device stays on ``vfio-pci`` between guests.
    managed: bool = True


@dataclasses.dataclass(frozen=True, kw_only=True)
class Device(Facts):
    id: str
    state: State = State.AVAILABLE
    since: str = dataclasses.field(default_factory=now)
    reason: str | None = None
    #: False once Nova no longer finds it, or is no longer told to look.
    present: bool = True
    provider: str | None = None
    #: Its user, or its last one.
    instance_id: str | None = None
    project_id: str | None = None
    #: The reservation that was seen after it became dirty. Only a zero that
    #: follows this one is the operator's word that the device is clean.
    confirmed: Reservation | None = None
    #: Whether the cleaner may take it while it is dirty.
    to_clean: bool = False
    #: The cleans that were begun since it was used, or asked for.
    attempts: int = 0
    #: Whether it was quarantined for moving under a server, or away from one.
    displaced: bool = False

    @property
    def is_available(self) -> bool:
        return self.state is State.AVAILABLE

    @property
    def is_clean(self) -> bool:
        return self.state in (State.AVAILABLE, State.RETURNING)

    @property
    def is_guarded(self) -> bool:
        """Say whether it is in our care. Dirt outlasts the flag."""
        return not self.is_available or (self.flagged and self.present)

    def having(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def becomes(
        self, state: State, reason: str | None = None, **changes: Any
    ) -> Self:
        reset = {'since': now(), 'confirmed': None, 'displaced': False}
        return self.having(state=state, reason=reason, **reset | changes)

    def held_by(self, instance_id: str, project_id: str | None = None) -> Self:
        """Return it in use. A server has no right to what moves under it."""
        is_theirs = self.instance_id == instance_id
        if is_theirs and self.state is State.IN_USE:
            return self
        if self.displaced and not is_theirs:
            return self
        return self.becomes(
            State.IN_USE, instance_id=instance_id, project_id=project_id
        )

    def queued(self, reason: str) -> Self:
        """Return it dirty, for the cleaner to take."""
        return self.becomes(State.DIRTY, reason, to_clean=True, attempts=0)


@dataclasses.dataclass(frozen=True)
class Clean:
    """One attempt at cleaning a device."""

    started_at: str
    finished_at: str
    result: Result
    #: What each cleaner of the chain did, as far as it got.
    method: str | None = None


@dataclasses.dataclass(frozen=True)
class Event:
    """A line of a device's history."""

    time: str
    state: State
    reason: str | None
    address: str
    serial: str | None
    resource_class: str | None
    instance_id: str | None
    project_id: str | None
    #: The operator who asked for it.
    user_id: str | None = None
    clean: Clean | None = None
