"""Checking that nothing has written to an idle drive, or changed its firmware.

A drive in the state ``checking`` is withheld from claims, so it can be bound
to the host's driver. Any other may be claimed at any moment. It is only read
where it is, with no lock held, and the reading is dropped if the record has
changed meanwhile.
"""

from collections.abc import Sequence
import contextlib
import dataclasses
import math
import time

from oslo_log import log as logging

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import binding
from nova_plugin.one_time_use.cleaning import findings
from nova_plugin.one_time_use.cleaning import obstacles
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning.profiles import Profile
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Baseline
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Drive
from nova_plugin.one_time_use.store.device_store import DeviceStore
from nova_plugin.one_time_use.store.device_store import Refused
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

LOG = logging.getLogger(__name__)

_IDLE = (State.AVAILABLE, State.QUARANTINED, State.RETIRED)
_ANOTHER_DEVICE = (Code.NOT_NVME, Code.WRONG_MODEL, Code.WRONG_SERIAL)


@dataclasses.dataclass(frozen=True)
class DriveChecker:
    store: DeviceStore
    profiles: Sequence[Profile]
    max_attempts: int
    retry_delay: int
    #: The seconds between two readings of a drive that is not withheld. With
    #: None, only withheld drives are ever due.
    interval: int | None
    # What each drive's record said at its last check, and the time of that.
    _checked: dict[str, tuple[object, float]] = dataclasses.field(
        default_factory=dict, init=False
    )

    def is_due(self, device: Device) -> bool:
        if device.state is State.CHECKING and device.present:
            delay = self.retry_delay
        elif self.interval is not None and is_idle_drive(device):
            delay = self.interval
        else:
            return False
        summary, moment = self._checked.get(device.id, (None, -math.inf))
        return (
            summary != _summary(device) or time.monotonic() - moment >= delay
        )

    def check(self, device: Device) -> Device:
        """Check a drive, and return its record.

        :raises Refused: If the drive is withheld, and has to wait.
        """
        if device.state is not State.CHECKING:
            device = self._check_in_place(device)
        if device.state is State.CHECKING:
            device = self._check_withheld(device)
        return device

    def _noted(self, device: Device) -> Device:
        self._checked[device.id] = (_summary(device), time.monotonic())
        return device

    def _check_in_place(self, device: Device) -> Device:
        store = self.store
        driver = sysfs.Function(device.address).driver
        with store.locked(device) as device:
            if device.state is State.CHECKING:
                return device
            if not self._can_be_read(device):
                return self._noted(device)
            if driver == binding.VFIO and self._needs_first_check(device):
                reason = Reason.of(Code.FIRST_CHECK)
                withheld = device.after(Event.CHECK_NEEDED, reason)
                return store.sync(store.save(withheld))
        return self._read(device) if driver == 'nvme' else self._noted(device)

    def _can_be_read(self, device: Device) -> bool:
        # A serial identifies a drive before the compute service has started.
        # A drive that is checked by then is not withheld after a reboot.
        return (
            is_idle_drive(device)
            and bool(device.serial or obstacles.is_seen(device))
            and not obstacles.busy_port(self.store.ledger, device)
        )

    def _needs_first_check(self, device: Device) -> bool:
        return (
            device.is_available
            and device.baseline is None
            and obstacles.is_seen(device)
            and any(profile.matches(device) for profile in self.profiles)
            and not self.store.is_allocated(device)
        )

    def _check_withheld(self, device: Device) -> Device:
        ledger = self.store.ledger
        with contextlib.ExitStack() as work_lock:
            with self.store.locked(device) as device:
                if device.state is not State.CHECKING or not device.present:
                    return device
                if obstacle := obstacles.find(ledger, device):
                    raise Refused(obstacle)
                work_lock.enter_context(ledger.working(device.address))
            return self._read(device)

    def _read(self, device: Device) -> Device:
        """Read a drive, and record what that shows of it and its ports."""
        store = self.store
        place = sysfs.boot_id(), sysfs.Function(device.address).inode
        found = privileged.inspect(device, store.other_ports(device))
        with store.locked(device) as current:
            if _summary(current) != _summary(device):
                LOG.debug(
                    'Device %s has changed during its check.', device.address
                )
                return current
            current = current.having(serial=current.serial or found.serial)
            drive = found.drive
            if drive and (code := findings.why_written(current, drive)):
                return self._noted(
                    self._found_written(current, drive, code, found)
                )
            # Counters that could be read once have to be read again.
            if drive and (drive.counters or not _has_counters(current)):
                checked = _passed(current, Baseline(drive, *place))
            else:
                checked = self._failed(current, found)
            checked = self._noted(store.save(checked))
            if checked.state is current.state:
                return checked
            return store.sync(checked)

    def _found_written(
        self,
        device: Device,
        drive: Drive,
        code: Code,
        found: privileged.Inspection,
    ) -> Device:
        ports = [
            findings.found_written(port, code, found.host_use)
            for port in (device, *self.store.other_ports(device))
            if port is device or port.is_clean
        ]
        ports[0] = ports[0].with_reading(drive)
        self.store.save_all(ports)
        LOG.warning('Device %s: %s', device.address, ports[0].reason)
        device, *_ = [
            self.store.sync(port.having(unsaved_events=())) for port in ports
        ]
        return device

    def _failed(self, device: Device, found: privileged.Inspection) -> Device:
        reason = Reason.of(Code.CHECK_FAILED, cause=found.failure)
        LOG.warning('Device %s: %s', device.address, reason)
        if device.state is not State.CHECKING:
            return device
        if found.failure and found.failure.code in _ANOTHER_DEVICE:
            # On vfio-pci, it shows the compute service no serial.
            return device.after(Event.DOUBTED, found.failure)
        if found.host_use:
            return device.after(Event.FOUND_MOUNTED, found.host_use)
        if not _has_counters(device):
            # There is nothing to compare, and it is not withheld for it again.
            empty = Baseline(Drive(), device.boot_id, device.inode)
            return device.after(Event.CHECK_PASSED, reason, baseline=empty)
        if device.attempts + 1 >= self.max_attempts:
            return device.queued(Event.MAY_BE_USED, reason)
        return device.having(reason=reason, attempts=device.attempts + 1)


def is_idle_drive(device: Device) -> bool:
    """Say whether a device is a drive that no server or cleaner has."""
    return (
        device.is_nvme
        and device.present
        and device.state in _IDLE
        and device.is_guarded
        and not device.displaced
    )


def _passed(device: Device, reading: Baseline) -> Device:
    device = findings.found_unwritten(device, reading)
    if device.is_clean and device.firmware_change:
        return device.withheld()
    if device.state is State.CHECKING:
        return device.after(Event.CHECK_PASSED, Reason.of(Code.CHECKED))
    return device


def _has_counters(device: Device) -> bool:
    return bool(device.baseline and device.baseline.drive.counters)


def _summary(device: Device) -> object:
    """Return the values whose change makes a drive's last reading obsolete."""
    return (
        device.state,
        device.revision,
        device.address,
        device.boot_id,
        device.inode,
        device.kernel_firmware,
        device.baseline,
    )
