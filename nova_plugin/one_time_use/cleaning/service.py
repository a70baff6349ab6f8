"""Taking dirty devices from the ledger, cleaning them and giving them back."""

from collections.abc import Iterator, Sequence
import contextlib
import dataclasses

from oslo_log import log as logging
from oslo_utils import timeutils

from nova_plugin.one_time_use import keeper as keepers
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import profiles as profiling
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Result
from nova_plugin.one_time_use.records import State

LOG = logging.getLogger(__name__)

_STILL_RUNNING = 'The programs of an earlier clean are still running.'
_NO_CLEANER = 'No cleaning profile names it, so it waits for an operator.'


@dataclasses.dataclass(frozen=True)
class Service:
    keeper: keepers.Keeper
    profiles: Sequence[profiling.Profile]
    attempts: int
    retry_delay: int

    def due(self) -> list[Device]:
        """Return the devices that :meth:`attend` has something to do for."""
        ledger = self.keeper.ledger
        # The compute service makes the ledger, and may not have started.
        found = ledger.devices() if ledger.exists() else []
        return list(filter(self._is_due, found))

    def _is_due(self, device: Device) -> bool:
        if not device.present or (device.in_placement and not device.provider):
            return False
        if device.state in (State.CLEANING, State.RETURNING):
            return True
        if device.state is not State.DIRTY or not device.to_clean:
            return False
        if not profiling.choose(self.profiles, device):
            return device.reason != _NO_CLEANER
        return not device.attempts or bool(
            timeutils.is_older_than(device.since, self.retry_delay)
        )

    def attend(self, device: Device) -> Device:
        """Clean a device if it is still due, and return its record."""
        with contextlib.ExitStack() as working:
            with self.keeper.locked(device) as device:
                ledger = self.keeper.ledger
                if not self._is_due(device):
                    return device
                if ledger.is_worked_on(device.address):
                    raise keepers.Refused(_STILL_RUNNING)
                device = self._begin(device)
                if device.state is not State.CLEANING:
                    return device
                working.enter_context(ledger.working(device.address))
            LOG.info('Cleaning device %s.', device.address)
            outcome = privileged.clean(device)
            with self.keeper.locked(device) as current:
                if current.state is not State.CLEANING:
                    # It was unplugged or taken, so nothing vouches for it.
                    outcome = dataclasses.replace(
                        outcome, result=Result.INTERRUPTED
                    )
                    ledger.save(current, clean=_clean(device, outcome))
                    return current
                return self.keeper.align(self._end(current, outcome))

    def _begin(self, device: Device) -> Device:
        keeper = self.keeper
        if device.state is State.CLEANING:
            # Nobody is working on it, so whoever was has been killed.
            device = self._end(
                device,
                privileged.Outcome(Result.INTERRUPTED, 'It was interrupted.'),
            )
        # Once it is reserved and has no allocation, it can get none.
        device = keeper.align(device)
        if device.state is not State.DIRTY:
            return device
        if not profiling.choose(self.profiles, device):
            return keeper.save(device.having(reason=_NO_CLEANER))
        if keeper.is_allocated(device):
            return device
        return keeper.save(
            device.becomes(State.CLEANING, attempts=device.attempts + 1)
        )

    def _end(self, device: Device, outcome: privileged.Outcome) -> Device:
        if outcome.result is Result.SUCCEEDED:
            state, reason = State.RETURNING, f'Cleaned: {outcome.method}.'
        elif outcome.result is Result.QUARANTINED:
            state, reason = State.QUARANTINED, str(outcome.reason)
        else:
            last = device.attempts >= self.attempts
            state = State.QUARANTINED if last else State.DIRTY
            reason = (
                f'Clean {device.attempts} of {self.attempts} failed. '
                f'{outcome.reason}'
            )
        ended = device.becomes(
            state, reason, serial=outcome.serial or device.serial
        )
        self.keeper.ledger.save(ended, clean=_clean(device, outcome))
        level = logging.INFO if state is State.RETURNING else logging.WARNING
        LOG.log(level, 'Device %s: %s', device.address, reason)
        return ended

    def rehearse(self) -> Iterator[str]:
        """Say what would be done for each device, and change nothing."""
        ledger = self.keeper.ledger
        for device in ledger.devices() if ledger.exists() else []:
            if device.present and device.is_guarded:
                yield f'{device.address} {device.state}: {self._plan(device)}'

    def _plan(self, device: Device) -> str:
        profile = profiling.choose(self.profiles, device)
        if device.state is State.RETURNING:
            return 'would be returned'
        if not profile:
            return 'would be left alone. No profile names it.'
        chain = ', '.join(profile.cleaners)
        if not self._is_due(device):
            return f'would be left alone. It is not due for {chain}.'
        if self.keeper.ledger.is_worked_on(device.address):
            return f'would be left alone. {_STILL_RUNNING}'
        if self.keeper.is_allocated(device):
            return 'would be left alone. It is allocated.'
        if refusal := privileged.clean(device, dry_run=True).reason:
            return f'would be refused. {refusal}'
        return f'would be cleaned with {chain}'


def _clean(device: Device, outcome: privileged.Outcome) -> records.Clean:
    return records.Clean(
        device.since, records.now(), outcome.result, outcome.method
    )
