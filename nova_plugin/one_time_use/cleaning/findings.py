"""What a clean, or a check of an idle drive, means for a device's record."""

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning.privileged import Outcome
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Baseline
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Drive
from nova_plugin.one_time_use.records import Result
from nova_plugin.one_time_use.transitions import Event

# Something that keeps writing to an idle drive, or counters that move by
# themselves, would otherwise have it erased at every check until it wears out.
_MOST_REPEATED_ERASES = 2


def after_clean(
    device: Device, outcome: Outcome, max_attempts: int
) -> tuple[Device, Result]:
    """Return the record after an attempt at a clean, and its result."""
    device = _with_readings(device, outcome)
    result, reason = outcome.result, outcome.reason
    if result is Result.SUCCEEDED and device.firmware_change:
        result = Result.QUARANTINED
    if result is Result.SUCCEEDED:
        event = Event.CLEAN_SUCCEEDED
        reason = Reason.of(Code.CLEANED, method=outcome.method)
    elif result is Result.QUARANTINED:
        event = Event.CLEAN_ABANDONED
    else:
        is_last = device.attempts >= max_attempts
        event = Event.CLEAN_ABANDONED if is_last else Event.CLEAN_FAILED
        reason = Reason.of(
            Code.CLEAN_FAILED,
            attempt=device.attempts,
            limit=max_attempts,
            cause=reason,
        )
    if device.firmware_change and event is Event.CLEAN_ABANDONED:
        reason = device.why_distrusted(reason)
    inode = outcome.inode or device.inode
    baseline = None
    if outcome.drive and outcome.erased:
        baseline = Baseline(outcome.drive, device.boot_id, inode)
    ended = device.after(
        event,
        reason,
        serial=outcome.serial or device.serial,
        inode=inode,
        erased=outcome.erased,
        # Firmware that a server chose can answer the test as it likes.
        verified=outcome.verified and not device.firmware_change,
        baseline=baseline,
    )
    return ended, result


def _with_readings(device: Device, outcome: Outcome) -> Device:
    for drive in (outcome.drive_at_start, outcome.drive):
        if drive:
            device = device.with_reading(drive)
    if outcome.drive:
        return device.compared(outcome.drive.images)
    return device


def why_written(device: Device, drive: Drive) -> Code | None:
    """Say why a drive may have been written to since its baseline."""
    before = device.baseline and device.baseline.drive.counters
    if not (before and drive.counters) or drive.counters == before:
        return None
    # A drive saves its counters only now and then, so a power cut can lose
    # some writes. As many later ones would then go unnoticed.
    if any(new < old for new, old in zip(drive.counters, before, strict=True)):
        return Code.COUNTERS_WENT_BACK
    return Code.WRITTEN


def found_written(
    device: Device, code: Code, host_use: Reason | None
) -> Device:
    """Return the record of an idle drive that no longer holds what it did.

    :param host_use: How the host is using the drive, if it is. Such a drive is
        never handed to the cleaner, even after the host has let go of it.
    """
    if device.baseline and not device.firmware_before:
        # Whoever wrote to the drive could also have changed its firmware.
        device = device.having(firmware_before=device.baseline.drive.images)
    if not device.is_clean:
        return device.after(
            Event.FOUND_WRITTEN,
            Reason.of(code, cause=device.reason),
            doubt=device.doubt,
        )
    if host_use:
        return device.after(
            Event.FOUND_MOUNTED, Reason.of(code, cause=host_use)
        )
    device = device.having(times_written=device.times_written + 1)
    if device.times_written > _MOST_REPEATED_ERASES:
        return device.after(
            Event.DOUBTED,
            Reason.of(Code.KEEPS_BEING_WRITTEN, count=device.times_written),
        )
    return device.queued(Event.FOUND_WRITTEN, Reason.of(code))


def found_unwritten(device: Device, reading: records.Baseline) -> Device:
    """Return the record of an idle drive whose reading shows no write."""
    device = device.with_reading(reading.drive).compared(reading.drive.images)
    if device.is_clean or device.erased or device.baseline:
        return device.having(baseline=reading)
    return device
