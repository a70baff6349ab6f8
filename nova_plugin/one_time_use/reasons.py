"""Why a device is in its state: a code with details, and its sentence.

The ledger stores codes and details, and the logic compares only those. So a
sentence can be reworded freely, but a code or the name of a detail cannot.
"""

from collections.abc import Mapping
import contextlib
import dataclasses
import enum
from typing import Any, Self


class Code(enum.StrEnum):
    """A stored value, followed by the sentences that can show it.

    The first sentence whose details are all known is the one that is shown.
    """

    sentences: tuple[str, ...]

    def __new__(cls, value: str, *sentences: str) -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.sentences = sentences
        return member

    # Servers and operators
    USED = (
        'used',
        'A server has finished with the device, which is waiting to be '
        'cleaned.',
    )
    ALLOCATED = 'allocated', 'The device has an allocation in Placement.'
    CLAIM_FAILED = (
        'claim-failed',
        'The claim failed before the guest had the device.',
    )
    CLEAN_REQUESTED = 'clean-requested', 'An operator asked for a clean.'
    RELEASED = 'released', 'Released: {text}'
    RETIRED = (
        'retired',
        '{cause} Retired: {text}',
        'Retired: {text}',
        '{cause} An operator had retired the device.',
        'An operator had retired the device.',
    )
    UNRESERVED = 'unreserved', 'An operator set reserved=0.'
    FOUND_RESERVED = (
        'found-reserved',
        'The device was found reserved in Placement, and waits for an '
        'operator.',
    )
    PORT_NOT_CLEAN = (
        'port-not-clean',
        "The device is not offered until the drive's other port, {address}, "
        'is clean too.',
    )

    # Hardware that has moved, and records that cannot be trusted
    NEVER_SEEN = 'never-seen', 'The host has not seen this device before.'
    NEWLY_FLAGGED = (
        'newly-flagged',
        'The device has not been protected by one_time_use until now.',
    )
    WAS_AWAY = (
        'was-away',
        'The device has been unplugged, or out of [pci] device_spec.',
    )
    LEDGER_UNCONFIRMED = (
        'ledger-unconfirmed',
        "Nova's database does not confirm the ledger's record: the compute "
        'service has been deleted, or has run without this ledger.',
    )
    LEDGER_RESTORED = (
        'ledger-restored',
        'The ledger is an older copy, which lacks a later use, quarantine or '
        'retirement of this device.',
    )
    MAY_BE_ANOTHER = (
        'may-be-another',
        'This may be the device that was {state} at {address}.',
        'The device may have changed places with the one at {address}.',
    )
    MOVED = 'moved', 'The device has moved here from {address}.'
    MOVED_DURING_CLEAN = (
        'moved-during-clean',
        'The device left its address while it was being cleaned.',
    )
    MOVED_FROM_SERVER = (
        'moved-from-server',
        'The device left {address} while server {server} had it.',
        'The device left {address} while it was in use.',
    )
    MOVED_TO_SERVER = (
        'moved-to-server',
        'The device was {state} at {address}, and has moved to an address '
        'that a server has.',
    )
    UNKNOWN_UNDER_SERVER = (
        'unknown-under-server',
        "{cause} Server {server} has the device's address.",
    )
    ONLY_RESET = (
        'only-reset',
        'The drive was reset after its last use, but not erased.',
    )

    # A drive's firmware and write counters
    FIRMWARE_CHANGED = (
        'firmware-changed',
        "The drive's firmware changed while it was in use, so no erase of it "
        'can be trusted. {change} {cause}',
        "The drive's firmware changed while it was in use, so no erase of it "
        'can be trusted. {change}',
    )
    FIRMWARE_RUNNING = (
        'firmware-running',
        'The drive ran revision {before}, and now runs {after}.',
    )
    FIRMWARE_IN_SLOT = (
        'firmware-in-slot',
        'Slot {slot} had revision {before}, and now has {after}.',
        'Slot {slot} was empty, and now has revision {after}.',
        'Slot {slot} had revision {before}, and is now empty.',
    )
    FIRMWARE_STAGED = (
        'firmware-staged',
        'The drive ran revision {before}, and will run {after} from slot '
        '{slot} after a reset.',
        'The drive will run the image in slot {slot} after a reset.',
    )
    FIRMWARE_UNREADABLE = (
        'firmware-unreadable',
        "The drive's firmware could not be compared with what it was. {cause}",
        "The drive's firmware could not be compared with what it was.",
    )
    AWAITING_CHECK = (
        'awaiting-check',
        'The drive waits for outfitter-device-cleaner to check that nothing '
        'was written to it while the host was off or the drive was away. If '
        'no cleaner runs, release the drive.',
    )
    FIRST_CHECK = (
        'first-check',
        'The drive waits for outfitter-device-cleaner to read its firmware '
        'and write counters. If no cleaner runs, release the drive.',
    )
    CHECKED = 'checked', 'The cleaner has checked the drive.'
    CHECK_FAILED = (
        'check-failed',
        "The drive's write counters could not be read. {cause}",
        "The drive's write counters could not be read.",
    )
    WRITTEN = (
        'written',
        'The drive has been written to since it was clean. {cause}',
        'The drive has been written to since it was clean.',
    )
    COUNTERS_WENT_BACK = (
        'counters-went-back',
        "The drive's write counters went back, which can hide writes. {cause}",
        "The drive's write counters went back, which can hide writes.",
    )
    KEEPS_BEING_WRITTEN = (
        'keeps-being-written',
        "The drive's write counters have changed {count} times while it was "
        'clean and no server had it, so it is not erased again. Find what '
        'writes to the drive, and then clean it.',
    )

    # The cleaner service
    NO_PROFILE = (
        'no-profile',
        'No cleaning profile matches the device, so it waits for an operator.',
    )
    SEVERAL_PROFILES = (
        'several-profiles',
        'The cleaning profiles {profiles} match this device. Change their '
        'addresses or resource_classes so that only one does.',
    )
    CLEANED = 'cleaned', 'Cleaned: {method}.', 'Cleaned.'
    CLEAN_FAILED = 'clean-failed', 'Clean {attempt} of {limit} failed. {cause}'

    # Why a clean failed, or found the device unfit
    INTERRUPTED = 'interrupted', 'The clean was interrupted.'
    TIMED_OUT = (
        'timed-out',
        'The time limit of {seconds} s passed in the {cleaner} cleaner.',
        'The time limit has passed.',
    )
    CLEANER_MESSAGE = 'cleaner-message', '{text}'
    CLEANER_CRASHED = (
        'cleaner-crashed',
        'A cleaner raised an unexpected error: {error}',
    )
    OS_ERROR = 'os-error', '{error}'
    PROGRAM_FAILED = (
        'program-failed',
        '{program} ended with status {status}: {output}',
        '{program} ended with status {status}.',
    )
    SUPERVISOR_KILLED = (
        'supervisor-killed',
        'The supervisor of {program} was killed, so what that program started '
        'may still be running.',
    )
    WRONG_MODEL = (
        'wrong-model',
        "The kernel has {found} at the device's address, and not {expected}.",
        "The kernel has nothing at the device's address, and not {expected}.",
    )
    WRONG_SERIAL = (
        'wrong-serial',
        "The drive's serial is {found}, but the ledger has {expected}.",
    )
    OPEN_IN_GUEST = 'open-in-guest', 'The device is open in a guest.'
    VFIO_GROUP_MISSING = (
        'vfio-group-missing',
        '{path} is missing, so a guest may have the device open.',
    )
    USED_BY_HOST = (
        'used-by-host',
        'The host is using {path}: it is mounted, or swap, or held by LVM or '
        'RAID.',
    )
    DRIVER_NOT_LOADED = (
        'driver-not-loaded',
        'The kernel module {driver} is not loaded.',
    )
    DRIVER_NOT_BOUND = (
        'driver-not-bound',
        'The driver {driver} did not bind to the device.',
    )
    NO_RESET = 'no-reset', 'The kernel has no way to reset the device.'
    NO_ERASING_CLEANER = (
        'no-erasing-cleaner',
        'The device stores data, and no cleaner of the profile {profile} '
        'erases data. Add nvme or command to its cleaners.',
    )
    NOT_ERASED = (
        'not-erased',
        'After the erase, {disk} still has data near byte {offset}.',
        'The cleaners of the profile {profile} did not erase {disk}.',
    )
    SHORT_WRITE = 'short-write', '{disk} took only part of a write.'
    SHORT_READ = 'short-read', '{disk} gave only part of a read.'
    WRITE_LOST = 'write-lost', '{disk} does not keep what is written to it.'
    UNREADABLE_FORMAT = (
        'unreadable-format',
        'The host cannot read the format of {disk}.',
    )
    NOT_NVME = 'not-nvme', 'The device is not an NVMe controller.'
    NO_STRONG_METHOD = (
        'no-strong-method',
        'The drive has no erase method as strong as {minimum}.',
    )
    CRITICAL_WARNING = (
        'critical-warning',
        'The drive reports the critical warning {warning:#04x}.',
    )
    WORN_OUT = (
        'worn-out',
        'The drive has used {percent}% of its endurance, and the limit is '
        '{limit}%.',
    )
    ERASED_WITH_WARNING = (
        'erased-with-warning',
        'The drive was erased, and the erase was verified, but it reports a '
        'critical warning ({warning:#04x}: {subjects}).',
    )
    ERASED_WORN_OUT = (
        'erased-worn-out',
        'The drive was erased, and the erase was verified, but it has used '
        '{percent}% of its endurance, and the limit is {limit}%.',
    )
    UNERASED_WITH_WARNING = (
        'unerased-with-warning',
        "The drive was NOT erased, and may still hold a server's data. It "
        'reports a critical warning ({warning:#04x}: {subjects}). The erase '
        'failed as follows: {cause}',
    )
    UNERASED_WORN_OUT = (
        'unerased-worn-out',
        "The drive was NOT erased, and may still hold a server's data. It has "
        'used {percent}% of its endurance, and the limit is {limit}%. The '
        'erase failed as follows: {cause}',
    )
    CAPACITY_UNCOVERED = (
        'capacity-uncovered',
        'The drive was NOT fully erased: no namespace could be made to reach '
        '{uncovered:,} of its {total:,} bytes.',
    )
    LAYOUT_NOT_RESTORED = (
        'layout-not-restored',
        'The drive was erased, but its namespaces could not be put back as '
        'they were: {cause}',
        'The drive refused to create a namespace of {size:,} bytes again.',
    )
    OTHER_CONTROLLER_ON_HOST = (
        'other-controller-on-host',
        'The drive was not erased, because the PCI function {address} of this '
        'host is, or may be, another controller of the same drive.',
    )
    OTHER_CONTROLLER_HAS_NAMESPACE = (
        'other-controller-has-namespace',
        'The drive was not erased, because its namespace {nsid} is attached '
        'only to its other controller, which may therefore be in use.',
    )
    SHARED_SUBSYSTEM = (
        'shared-subsystem',
        'The drive was not erased, because its subsystem may have another '
        'controller: {cause}',
        'The drive was not erased, because its subsystem has another '
        "controller, which may be another tenant's.",
    )
    NO_NAMESPACE = (
        'no-namespace',
        'The drive has no namespace with which to verify an erase.',
    )
    TOO_MANY_NAMESPACES = (
        'too-many-namespaces',
        'The drive has {count} namespaces or more.',
    )
    CONTROLLER_MISSING = (
        'controller-missing',
        "The kernel does not show the drive's controller.",
    )
    NAMESPACES_MISSING = (
        'namespaces-missing',
        "The kernel does not show all of the drive's namespaces.",
    )
    SANITIZE_FAILED = (
        'sanitize-failed',
        "The drive's sanitize ended with status {status}.",
    )
    SANITIZE_NOT_LOGGED = (
        'sanitize-not-logged',
        "The drive's log describes another sanitize than the one that was "
        'started.',
    )
    SANITIZE_LOG_UNREADABLE = (
        'sanitize-log-unreadable',
        "The drive's sanitize log is unreadable: {log}",
    )
    WRONG_PAGE_SIZE = (
        'wrong-page-size',
        '{program} wrote {size} bytes, and not the {expected} of its page.',
    )
    NOT_JSON = 'not-json', '{program} wrote no JSON: {output}'

    #: A sentence in a ledger of format 1 that the migration did not recognize.
    TEXT = 'text', '{text}'


_SENTENCES = {code.value: code.sentences for code in Code}


@dataclasses.dataclass(frozen=True)
class Reason:
    #: A :class:`Code`, unless a later version of Outfitter stored it.
    code: str
    #: JSON values, except that ``cause`` and ``change`` are other reasons.
    details: Mapping[str, Any] = dataclasses.field(
        default_factory=dict, hash=False
    )

    @classmethod
    def of(cls, code: Code, **details: Any) -> Self:
        """Return a reason, without the details that are None."""
        return cls(
            code.value,
            {
                name: value
                for name, value in details.items()
                if value is not None
            },
        )

    def __str__(self) -> str:
        shown = {name: _shown(value) for name, value in self.details.items()}
        for sentence in _SENTENCES.get(self.code, ()):
            with contextlib.suppress(KeyError, TypeError, ValueError):
                return sentence.format_map(shown)
        # A later version stored a code or details that are unknown here.
        pairs = (f'{name}={value}' for name, value in shown.items())
        return ' '.join([self.code, *pairs])


def _shown(detail: object) -> object:
    if isinstance(detail, list) and detail:
        *others, last = map(str, detail)
        return f'{", ".join(others)} and {last}' if others else last
    return detail
