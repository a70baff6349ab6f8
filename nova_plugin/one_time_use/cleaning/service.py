"""Taking dirty devices from the ledger, cleaning them and returning them."""

from collections.abc import Callable, Iterator, Sequence
import contextlib
import dataclasses
import functools

from oslo_context import context as oslo_context
from oslo_log import log as logging
from oslo_utils import timeutils

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning import checks
from nova_plugin.one_time_use.cleaning import findings
from nova_plugin.one_time_use.cleaning import obstacles
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.cleaning.profiles import Profile
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Result
from nova_plugin.one_time_use.store.device_store import DeviceStore
from nova_plugin.one_time_use.store.device_store import Refused
from nova_plugin.one_time_use.store.placement import PlacementError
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
    #: The seconds between two checks of an idle drive, if they are repeated.
    check_interval: int | None = None
    # The last decision that was logged for each device. The ledger is polled
    # every few seconds, so only a change is logged.
    _logged: dict[str, tuple[State, str | None]] = dataclasses.field(
        default_factory=dict, init=False
    )
    # The cleans that have ended, until the ledger has their outcome.
    _unrecorded: dict[str, tuple[Device, privileged.Outcome]] = (
        dataclasses.field(default_factory=dict, init=False)
    )

    @functools.cached_property
    def _checker(self) -> checks.DriveChecker:
        return checks.DriveChecker(
            self.store,
            self.profiles,
            self.max_attempts,
            self.retry_delay,
            self.check_interval,
        )

    def due(self) -> list[Device]:
        """Return the devices that :meth:`process` has work to do for.

        Checks come first, because they take seconds and a clean takes hours.
        """
        to_check, to_clean = [], []
        for device in self._devices():
            why_not = self._why_not_due(device)
            self._log_decision(device, why_not)
            if self._checker.is_due(device):
                to_check.append(device)
            elif device.id in self._unrecorded or not why_not:
                to_clean.append(device)
        return to_check + to_clean

    def skipped(self) -> list[tuple[Device, str]]:
        """Return this host's dirty devices that are not due, and why not."""
        return [
            (device, why_not)
            for device in self._devices()
            if device.present
            and device.state is State.DIRTY
            and (why_not := self._why_not_due(device))
        ]

    def check_idle_drives(self) -> None:
        """Check each idle drive once, for a cleaner that does not stay."""
        for device in filter(checks.is_idle_drive, self._devices()):
            try:
                self._checker.check(device)
            except (Refused, PlacementError) as exc:
                LOG.warning('Device %s has to wait: %s', device.address, exc)

    def _devices(self) -> list[Device]:
        # The compute service creates the ledger, and may not have started.
        ledger = self.store.ledger
        return ledger.devices() if ledger.exists() else []

    def _log_decision(self, device: Device, why_not: str | None) -> None:
        if self._logged.get(device.id) == (device.state, why_not):
            return
        self._logged[device.id] = (device.state, why_not)
        LOG.debug(
            'Device %s is %s, and the cleaner %s',
            device.address,
            device.state,
            f'skips it: {why_not}' if why_not else 'picks it.',
            context=oslo_context.get_current()
            or oslo_context.RequestContext(),
        )

    def _why_not_due(self, device: Device) -> str | None:
        """Say why a device is not cleaned or returned now, if that is so."""
        if not device.present:
            return 'The device is not on this host.'
        if device.in_placement and not device.provider:
            return 'The compute service has not found its provider yet.'
        if device.state is State.CLEANING:
            return None
        if device.state is State.RETURNING:
            port = self.store.unclean_port(device)
            return obstacles.port_state(port) if port else None
        if device.state is State.CHECKING:
            return 'Its write counters are checked first.'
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
        """Check, clean or return a device if it is due. Return its record.

        :raises Refused: If the device is due, but has to wait.
        """
        if device.id in self._unrecorded:
            return self._finish(*self._unrecorded[device.id])
        if self._checker.is_due(device):
            device = self._checker.check(device)
        store = self.store
        with contextlib.ExitStack() as work_lock:
            known = store.ledger.devices()
            with store.locked(device) as device:
                if self._why_not_due(device):
                    return device
                if obstacle := obstacles.find(store.ledger, device):
                    raise Refused(obstacle)
                device = self._begin(device)
                if device.state is not State.CLEANING:
                    return device
                work_lock.enter_context(store.ledger.working(device.address))
            LOG.info('Cleaning device %s.', device.address)
            outcome = privileged.clean(device, known)
            self._unrecorded[device.id] = (device, outcome)
            try:
                return self._finish(device, outcome)
            finally:
                if device.id in self._unrecorded:
                    LOG.error(
                        'The clean of device %s has ended as %s, which is not '
                        'recorded yet. If the cleaner stops before it is, the '
                        'device is cleaned again.',
                        device.address,
                        outcome.result,
                    )

    def _finish(self, begun: Device, outcome: privileged.Outcome) -> Device:
        """Record the outcome of a clean, and return the device if it can."""
        with self.store.locked(begun) as device:
            if device.state is State.CLEANING and (
                (device.since, device.attempts)
                == (begun.since, begun.attempts)
            ):
                device = self._end(device, outcome)
            else:
                # The device was unplugged, or a server was found to hold it,
                # so this clean says nothing of what it holds now.
                attempt = _attempt(begun, outcome, Result.INTERRUPTED)
                device = self._record(device, attempt)
            del self._unrecorded[device.id]
            return self.store.sync(device)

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
        ended, result = findings.after_clean(
            device, outcome, self.max_attempts
        )
        # The drive's other ports count this clean's writes too. Their next
        # check gives them a new baseline.
        for port in self.store.other_ports(device):
            if port.baseline:
                self.store.save(port.having(baseline=None))
        ended = self._record(ended, _attempt(device, outcome, result))
        level = logging.INFO if result is Result.SUCCEEDED else logging.WARNING
        LOG.log(level, 'Device %s: %s', device.address, ended.reason)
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
        if device.state is State.CHECKING:
            return 'would be checked, and returned if nothing wrote to it'
        if not profile:
            return 'would be left alone. No profile matches it.'
        cleaners = ', '.join(profile.cleaners)
        if why_not := self._why_not_due(device):
            return f'would be left alone. {why_not} Cleaners: {cleaners}.'
        if obstacle := obstacles.find(self.store.ledger, device):
            return f'would be left alone. {obstacle}'
        if self.store.is_allocated(device):
            return 'would be left alone. It has an allocation in Placement.'
        if refusal := privileged.clean(device, dry_run=True).reason:
            return f'would be refused. {refusal}'
        return f'would be cleaned with {cleaners}'


def _attempt(
    device: Device, outcome: privileged.Outcome, result: Result
) -> records.CleanAttempt:
    return records.CleanAttempt(
        device.since,
        records.now(),
        result,
        outcome.method,
        outcome.uncovered_bytes,
    )
