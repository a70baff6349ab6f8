"""Taking dirty devices from the ledger, cleaning them and returning them."""

from collections.abc import Callable, Iterator, Sequence
import contextlib
import dataclasses

from oslo_log import log as logging
from oslo_utils import timeutils

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.cleaning.profiles import Profile
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Result
from nova_plugin.one_time_use.store.device_store import DeviceStore
from nova_plugin.one_time_use.store.device_store import Refused
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

LOG = logging.getLogger(__name__)

_NO_PROFILE = Reason.of(Code.NO_PROFILE)


@dataclasses.dataclass(frozen=True)
class CleaningService:
    store: DeviceStore
    profiles: Sequence[Profile]
    max_attempts: int
    retry_delay: int
    #: Called with each attempt at a clean, once the ledger has recorded it.
    on_attempt: Callable[[records.CleanAttempt], None] = lambda attempt: None
    # The last decision that was logged for each device. The ledger is polled
    # every few seconds, so only a change is logged.
    _logged: dict[str, str] = dataclasses.field(
        default_factory=dict, init=False
    )

    def due(self) -> list[Device]:
        """Return the devices that :meth:`process` has work to do for."""
        due = []
        for device in self._devices():
            if why_not := self._why_not_due(device):
                self._log_decision(device, f'skips it: {why_not}')
            else:
                self._log_decision(device, 'picks it.')
                due.append(device)
        return due

    def _devices(self) -> list[Device]:
        # The compute service creates the ledger, and may not have started.
        ledger = self.store.ledger
        return ledger.devices() if ledger.exists() else []

    def _log_decision(self, device: Device, decision: str) -> None:
        line = f'Device {device.address} is {device.state}, and the cleaner '
        if self._logged.get(device.id) != line + decision:
            self._logged[device.id] = line + decision
            LOG.debug('%s%s', line, decision)

    def _why_not_due(self, device: Device) -> str | None:
        """Say why there is nothing to do for a device, if that is so."""
        if not device.present:
            return 'The device is not on this host.'
        if device.in_placement and not device.provider:
            return 'The compute service has not found its provider yet.'
        if device.state is State.CLEANING:
            return None
        if device.state is State.RETURNING:
            port = self.store.unclean_port(device)
            return _port_state(port) if port else None
        if device.state is not State.DIRTY:
            return 'Only a dirty device is cleaned.'
        if not device.to_clean:
            return 'It was found reserved, and no operator has queued it.'
        try:
            profile = profiles.choose(self.profiles, device)
        except profiles.Ambiguous:
            return None
        if not profile:
            # Such a device is due once, to have that recorded as its reason.
            is_recorded = device.reason == _NO_PROFILE
            return 'No profile matches it.' if is_recorded else None
        if device.attempts and not timeutils.is_older_than(
            device.since, self.retry_delay
        ):
            return f'Its last clean failed less than {self.retry_delay} s ago.'
        return None

    def process(self, device: Device) -> Device:
        """Clean or return a device if it is still due. Return its record.

        :raises Refused: If the device is due, but has to wait.
        """
        store = self.store
        with contextlib.ExitStack() as work_lock:
            with store.locked(device) as device:
                if self._why_not_due(device):
                    return device
                if obstacle := self._obstacle(device):
                    raise Refused(obstacle)
                device = self._begin(device)
                if device.state is not State.CLEANING:
                    return device
                work_lock.enter_context(store.ledger.working(device.address))
            LOG.info('Cleaning device %s.', device.address)
            outcome = privileged.clean(device)
            with store.locked(device) as current:
                if current.state is State.CLEANING:
                    return store.sync(self._end(current, outcome))
                # The device was unplugged, or a server was found to hold it,
                # so this clean says nothing of what it holds now.
                outcome = dataclasses.replace(
                    outcome, result=Result.INTERRUPTED
                )
                return self._record(current, _attempt(device, outcome))

    def _obstacle(self, device: Device) -> str | None:
        """Say why a device that is due has to wait, if it does."""
        ledger = self.store.ledger
        if ledger.is_worked_on(device.address):
            return 'The programs of an earlier clean are still running.'
        # Until the compute service has looked, another device may be there.
        if device.boot_id and (device.boot_id, device.inode) != (
            sysfs.boot_id(),
            sysfs.Function(device.address).inode,
        ):
            return (
                'The compute service has not seen the device since the host '
                'started or the device was plugged in.'
            )
        for port in sharing.other_ports(device, ledger.devices()):
            if port.state is State.IN_USE or ledger.is_worked_on(port.address):
                return _port_state(port)
        return None

    def _begin(self, device: Device) -> Device:
        """Record the start of a clean, if a locked device can have one."""
        store = self.store
        if device.state is State.CLEANING:
            # Nobody has the work lock, so the last cleaner was killed.
            interrupted = Reason.of(Code.INTERRUPTED)
            device = self._end(
                device, privileged.Outcome(Result.INTERRUPTED, interrupted)
            )
        if device.state is State.DIRTY:
            try:
                profiles.choose(self.profiles, device)
            except profiles.Ambiguous as exc:
                if device.reason != exc.reason:
                    store.save(device.having(reason=exc.reason))
                raise Refused(str(exc)) from exc
        # Once the device is reserved and has no allocation, it can get none.
        device = store.sync(device)
        if device.state is not State.DIRTY:
            return device
        if not (profile := profiles.choose(self.profiles, device)):
            return store.save(device.having(reason=_NO_PROFILE))
        if store.is_allocated(device):
            LOG.debug(
                'Device %s is not cleaned while it has an allocation.',
                device.address,
            )
            return device
        LOG.debug(
            'Device %s matches the profile %s, whose cleaners are %s.',
            device.address,
            profile.name,
            ', '.join(profile.cleaners),
        )
        return store.save(
            device.after(Event.CLEAN_STARTED, attempts=device.attempts + 1)
        )

    def _end(self, device: Device, outcome: privileged.Outcome) -> Device:
        """Record how the clean of a locked device has ended."""
        reason = outcome.reason
        if outcome.result is Result.SUCCEEDED:
            event = Event.CLEAN_SUCCEEDED
            reason = Reason.of(Code.CLEANED, method=outcome.method)
        elif outcome.result is Result.QUARANTINED:
            event = Event.CLEAN_ABANDONED
        else:
            is_last = device.attempts >= self.max_attempts
            event = Event.CLEAN_ABANDONED if is_last else Event.CLEAN_FAILED
            reason = Reason.of(
                Code.CLEAN_FAILED,
                attempt=device.attempts,
                limit=self.max_attempts,
                cause=outcome.reason,
            )
        ended = self._record(
            device.after(
                event,
                reason,
                serial=outcome.serial or device.serial,
                inode=outcome.inode or device.inode,
                erased=outcome.erased,
                verified=outcome.verified,
            ),
            _attempt(device, outcome),
        )
        level = logging.INFO if ended.is_clean else logging.WARNING
        LOG.log(level, 'Device %s: %s', device.address, reason)
        return ended

    def _record(self, device: Device, attempt: records.CleanAttempt) -> Device:
        device = self.store.save(device, clean=attempt)
        self.on_attempt(attempt)
        return device

    def dry_run(self) -> Iterator[str]:
        """Say what would be done for each device, and change nothing."""
        for device in self._devices():
            if device.present and device.is_guarded:
                action = self._predict(device)
                yield f'{device.address} {device.state}: {action}'

    def _predict(self, device: Device) -> str:
        try:
            profile = profiles.choose(self.profiles, device)
        except profiles.Ambiguous as exc:
            return f'would be refused. {exc}'
        if device.state is State.RETURNING:
            if port := self.store.unclean_port(device):
                return f'would wait for its other port, {port.address}'
            return 'would be returned'
        if not profile:
            return 'would be left alone. No profile matches it.'
        cleaners = ', '.join(profile.cleaners)
        if why_not := self._why_not_due(device):
            return f'would be left alone. {why_not} Cleaners: {cleaners}.'
        if obstacle := self._obstacle(device):
            return f'would be left alone. {obstacle}'
        if self.store.is_allocated(device):
            return 'would be left alone. It has an allocation in Placement.'
        if refusal := privileged.clean(device, dry_run=True).reason:
            return f'would be refused. {refusal}'
        return f'would be cleaned with {cleaners}'


def _port_state(port: Device) -> str:
    return f"The drive's other port, {port.address}, is {port.state}."


def _attempt(
    device: Device, outcome: privileged.Outcome
) -> records.CleanAttempt:
    return records.CleanAttempt(
        device.since,
        records.now(),
        outcome.result,
        outcome.method,
        outcome.uncovered_bytes,
    )
