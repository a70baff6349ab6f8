"""What the ledger records of a device and of its history."""

import dataclasses
import datetime
import enum
from typing import Any, Self

from oslo_utils import timeutils

from nova_plugin.one_time_use import transitions
from nova_plugin.one_time_use.firmware import Firmware
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State


class Result(enum.StrEnum):
    """How an attempt at cleaning ended."""

    SUCCEEDED = 'succeeded'
    FAILED = 'failed'
    INTERRUPTED = 'interrupted'
    QUARANTINED = 'quarantined'


class Doubt(enum.StrEnum):
    """Why a device is quarantined as new."""

    #: The host does not know where the device has been.
    NEW = 'new'
    #: The same, and there is reason to think that a server has used it.
    NEW_OR_USED = 'new-or-used'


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
class Drive:
    """What an NVMe drive says of itself. What was not read is None."""

    model: str | None = None
    #: The revision of the firmware that is running.
    firmware: str | None = None
    #: The revision in each firmware slot, with '' for an empty slot.
    firmware_slots: tuple[str, ...] | None = None
    #: The slot whose firmware will run after the next reset, from 1.
    next_slot: int | None = None
    #: The percentage of its endurance that it has used.
    percent_used: int | None = None
    #: The write commands that it has completed in its life.
    write_commands: int | None = None
    #: What has been written to it in its life, in units of 512,000 bytes.
    units_written: int | None = None

    @property
    def images(self) -> Firmware:
        return Firmware(self.firmware, self.firmware_slots, self.next_slot)

    @property
    def counters(self) -> tuple[int, int] | None:
        if self.write_commands is None or self.units_written is None:
            return None
        return self.write_commands, self.units_written


@dataclasses.dataclass(frozen=True)
class Baseline:
    """A reading of a clean drive, which later readings are compared with."""

    drive: Drive
    #: The host's boot, and the drive's inode in sysfs, at the last comparison.
    boot_id: str | None
    inode: int | None


@dataclasses.dataclass(frozen=True)
class Facts:
    """What the host and its ``device_spec`` say of a device."""

    address: str
    #: ``vendor:product``
    model: str
    serial: str | None = None
    resource_class: str | None = None
    #: Whether its ``device_spec`` has ``one_time_use``.
    flagged: bool = True
    #: False with a ``physical_network``, since Nova then makes no provider.
    in_placement: bool = True
    #: False if the device stays on ``vfio-pci`` between guests.
    managed: bool = True
    is_nvme: bool = False
    #: A drive's model and firmware revision in sysfs. The kernel may go on
    #: showing the old revision after an update.
    kernel_model: str | None = None
    kernel_firmware: str | None = None
    #: The host's boot, and the inode of the device in sysfs, when it was last
    #: seen. While both stay the same, the device has not left its slot.
    boot_id: str | None = None
    inode: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Device(Facts):
    """The ledger's record of a device."""

    id: str
    state: State = transitions.INITIAL
    since: str = dataclasses.field(default_factory=now)
    reason: Reason | None = None
    #: False if the host has lost the device, or ``device_spec`` omits it.
    present: bool = True
    provider: str | None = None
    #: The instance that has the device, or that last had it.
    instance_id: str | None = None
    project_id: str | None = None
    #: The reservation that was seen after the device became dirty. Only a
    #: ``reserved=0`` that follows it means that an operator has cleaned it.
    confirmed: Reservation | None = None
    #: Whether the cleaner may take the device while it is dirty.
    to_clean: bool = False
    #: The cleans begun, or checks failed, since the device was last queued.
    attempts: int = 0
    #: Whether it is quarantined for moving to or from a server's address.
    displaced: bool = False
    #: Set while the device is quarantined as new, and kept if it is retired.
    doubt: Doubt | None = None
    #: Grows whenever the device ceases to be clean or is retired, and is
    #: copied to Nova's database. It is 0 in a record of the first release.
    revision: int = 0
    #: Whether a cleaner has erased it since it was last used or in doubt.
    erased: bool = False
    #: Whether that erase was tested, by reading the device afterwards.
    verified: bool = False
    #: Why an operator has retired it. It stays set while the device is still
    #: in use or being erased, and only a release clears it. It is empty if
    #: the text was lost with a later copy of the ledger.
    retirement: str | None = None
    #: The latest that is known of an NVMe drive.
    drive: Drive | None = None
    baseline: Baseline | None = None
    #: How often the clean drive was found written to, since its last use or
    #: an operator's last action.
    times_written: int = 0
    #: The firmware from before the last use, until it has been compared.
    firmware_before: Firmware | None = None
    #: How that use changed the firmware. It stays even if the change is later
    #: undone, until an operator who has been told of it cleans or releases.
    firmware_change: Reason | None = None
    #: What has happened since the record was read or saved. It is not stored:
    #: the ledger checks that these events lead from the stored state to this.
    unsaved_events: tuple[Event, ...] = dataclasses.field(
        default=(), compare=False
    )

    @property
    def is_available(self) -> bool:
        return self.state is State.AVAILABLE

    @property
    def is_clean(self) -> bool:
        return self.state in (State.AVAILABLE, State.RETURNING, State.CHECKING)

    @property
    def is_new(self) -> bool:
        """Say whether it is quarantined as new."""
        return self.doubt is not None and self.state is State.QUARANTINED

    @property
    def is_guarded(self) -> bool:
        """Say whether claims of the device are checked.

        A dirty device stays protected after ``one_time_use`` is removed from
        its ``device_spec``.
        """
        return not self.is_available or (self.flagged and self.present)

    @property
    def belongs_to_server(self) -> bool:
        """Say whether a server has it, or had it until it was displaced."""
        return self.state is State.IN_USE or self.displaced

    def is_used_by(self, instance_id: str) -> bool:
        return self.state is State.IN_USE and self.instance_id == instance_id

    def having(self, **changes: Any) -> Self:
        """Return the record with other values, in the same state."""
        if 'state' in changes:
            raise transitions.IllegalTransition(
                "Only an event can change a device's state."
            )
        return dataclasses.replace(self, **changes)

    def after(
        self, event: Event, reason: Reason | None = None, **changes: Any
    ) -> Self:
        """Return the record in the state to which an event leads.

        A device that would be clean goes on to another state if it is retired
        or :meth:`withheld`, so that no event puts it into use by accident.

        :raises IllegalTransition: If the event cannot happen in this state.
        """
        device = dataclasses.replace(
            self,
            state=transitions.next_state(self.state, event),
            since=now(),
            reason=reason,
            confirmed=None,
            displaced=False,
            doubt=None,
            unsaved_events=(*self.unsaved_events, event),
        )
        if self.is_clean and not device.is_clean:
            device = device.having(revision=self.revision + 1)
        if event not in transitions.KEEPING_ERASURE:
            device = device.having(erased=False, verified=False)
        if event not in transitions.KEEPING_BASELINE:
            device = device.having(baseline=None)
        if event is Event.CHECK_NEEDED:
            device = device.having(attempts=0)
        if event in (Event.VACATED, Event.CLEAN_REQUESTED, Event.RELEASED):
            device = device.having(times_written=0)
        if event in transitions.EXPOSING:
            device = device.exposed()
        device = device.having(**changes)
        is_done = device.is_clean or (
            event is Event.CLEAN_ABANDONED and device.erased
        )
        if device.retirement is not None and is_done:
            return device.after(Event.RETIRED, device.why_retired(reason))
        return device.withheld()

    def withheld(self) -> Self:
        """Return the record, out of use if its drive cannot be vouched for."""
        if not self.is_clean:
            return self
        if self.firmware_change:
            return self.after(Event.FIRMWARE_CHANGED, self.why_distrusted())
        if self.state is not State.CHECKING and self._is_unchecked:
            reason = Reason.of(Code.AWAITING_CHECK)
            return self.after(Event.CHECK_NEEDED, reason)
        return self

    @property
    def _is_unchecked(self) -> bool:
        """Say whether the drive may have been elsewhere since its baseline."""
        baseline = self.baseline
        return bool(
            self.present
            and self.flagged
            and baseline
            and baseline.drive.counters
            and (baseline.boot_id, baseline.inode)
            != (self.boot_id, self.inode)
        )

    def exposed(self) -> Self:
        """Return the record of a drive whose firmware a server can change."""
        if self.firmware_before or not self.is_nvme:
            return self
        # If nothing is known yet, no later reading may stand in for it.
        return self.having(firmware_before=(self.drive or Drive()).images)

    def with_reading(self, drive: Drive) -> Self:
        """Return the record with what its drive says now."""
        change = self.firmware_change
        if self.firmware_before and not change:
            change = drive.images.change_since(self.firmware_before)
        if self.drive and drive.percent_used is None:
            wear = self.drive.percent_used
            drive = dataclasses.replace(drive, percent_used=wear)
        return self.having(drive=drive, firmware_change=change)

    def compared(self, firmware: Firmware) -> Self:
        """Drop the earlier firmware, if a reading has shown it unchanged.

        Only a reading from after the server has let go can show that.
        """
        before = self.firmware_before
        if before and firmware.covers(before) and not self.firmware_change:
            return self.having(firmware_before=None)
        return self

    def why_distrusted(self, cause: Reason | None = None) -> Reason:
        return Reason.of(
            Code.FIRMWARE_CHANGED, change=self.firmware_change, cause=cause
        )

    def why_retired(self, cause: Reason | None = None) -> Reason:
        if self.firmware_change and not _names_firmware_change(cause):
            cause = self.why_distrusted(cause)
        text = self.retirement or None
        return Reason.of(Code.RETIRED, text=text, cause=cause)

    def retired(self, text: str) -> Self:
        """Return the record of a device that an operator keeps out of use.

        One that holds a server's data keeps its state until it is erased.
        """
        # The revision shows if a ledger from before this is ever restored.
        device = self.having(retirement=text, revision=self.revision + 1)
        if self.belongs_to_server or self.state is State.CLEANING:
            return device
        if self.state is State.DIRTY:
            return device.having(to_clean=True)
        return device.after(
            Event.RETIRED, device.why_retired(), doubt=self.doubt
        )

    def released(self, reason: Reason) -> Self:
        """Return the record of a device that an operator vouches for.

        That accepts a change of firmware, or spares a check, only if the
        record has told the operator of it.
        """
        device = self.having(retirement=None)
        if _names_firmware_change(self.reason):
            device = device.having(firmware_before=None, firmware_change=None)
        if self.state is State.CHECKING and self.baseline:
            # The counters are kept, for the cleaner to compare when it runs.
            device = device.having(
                baseline=Baseline(
                    self.baseline.drive, self.boot_id, self.inode
                )
            )
        return device.after(Event.RELEASED, reason)

    def clean_requested(self) -> Self:
        """Return the record of a device that an operator wants cleaned.

        That clean compares the firmware anew, so a drive returns if the
        operator has put its earlier firmware back.
        """
        device = self
        if _names_firmware_change(self.reason):
            device = self.having(firmware_change=None)
        return device.queued(
            Event.CLEAN_REQUESTED, Reason.of(Code.CLEAN_REQUESTED)
        )

    def held_by(self, instance_id: str) -> Self:
        """Return the record of a device that an instance is found to have.

        A displaced device stays quarantined, unless it is that instance's own.
        """
        if self.is_used_by(instance_id):
            return self
        if self.displaced and self.instance_id != instance_id:
            return self
        return self.after(
            Event.FOUND_IN_USE, instance_id=instance_id, project_id=None
        )

    def queued(self, event: Event, reason: Reason) -> Self:
        """Return the record after an event that hands it to the cleaner."""
        return self.after(event, reason, to_clean=True, attempts=0)


def _names_firmware_change(reason: Reason | None) -> bool:
    return reason is not None and (
        reason.code == Code.FIRMWARE_CHANGED
        or _names_firmware_change(reason.details.get('cause'))
    )


@dataclasses.dataclass(frozen=True)
class CleanAttempt:
    started_at: str
    finished_at: str
    result: Result
    #: What each cleaner of the profile did, as far as the attempt got.
    method: str | None = None
    #: The capacity of a drive that the erase could not reach.
    uncovered_bytes: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """One change of a device's record, and the record after the change."""

    #: A UUID, which stays the same if the entry is sent twice.
    id: str
    device_id: str
    time: str
    #: None in a device's first entry.
    old_state: State | None
    state: State
    #: What happened. A ledger of format 1 did not record it.
    events: tuple[str, ...] = ()
    reason: Reason | None
    address: str
    model: str
    serial: str | None
    resource_class: str | None
    instance_id: str | None
    project_id: str | None
    erased: bool = False
    verified: bool = False
    retirement: str | None = None
    drive: Drive | None = None
    #: The operator who asked for the change.
    user_id: str | None = None
    clean: CleanAttempt | None = None
