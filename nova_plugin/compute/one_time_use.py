"""A compute service's watch over its one-time-use devices."""

from collections.abc import Callable
import os
import signal
from typing import Any

from nova import exception
from oslo_log import log as logging
from oslo_service import loopingcall

from nova_plugin.compute import resource_tracker
from nova_plugin.one_time_use import host
from nova_plugin.one_time_use import keeper
from nova_plugin.one_time_use import ledger
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import views

LOG = logging.getLogger(__name__)


class Devices:
    def __init__(self, tracker: resource_tracker.ResourceTracker) -> None:
        self._tracker = tracker
        self._loop = loopingcall.FixedIntervalLoopingCall(self.poll)
        self._last_fault: str | None = None

    @property
    def _keeper(self) -> keeper.Keeper:
        assert self._tracker.keeper, 'a device was found in its ledger'
        return self._tracker.keeper

    def start(self, interval: float) -> None:
        """Watch from a thread: Nova's periodic tasks wait for each other."""
        if self._tracker.keeper:
            self._loop.start(
                interval, initial_delay=interval, stop_on_exception=False
            )

    def stop(self) -> None:
        self._loop.stop()

    def poll(self) -> None:
        """Record the devices that were released. A fault only delays that."""
        try:
            self._tracker.settle_devices()
        except ledger.Unreadable as exc:
            LOG.critical('Stopping. %s', exc)
            self.stop()
            os.kill(os.getpid(), signal.SIGTERM)
        except host.FAULTS as exc:
            if self._last_fault != str(exc):
                LOG.warning('One-time-use devices have to wait: %s', exc)
            self._last_fault = str(exc)
        except Exception:
            LOG.exception('One-time-use devices could not be checked.')
        else:
            self._last_fault = None

    def list(self) -> list[dict[str, Any]]:
        return [views.device(x) for x in self._records()]

    def show(self, name: str) -> dict[str, Any]:
        device = self._find(name)
        history = self._keeper.ledger.history(device.id)
        return {
            **views.device(device),
            'history': [views.event(x) for x in history],
        }

    def clean(self, name: str, user_id: str | None) -> dict[str, Any]:
        return self._act(
            name, lambda x: self._tracker.request_clean(x, user_id)
        )

    def release(
        self, name: str, user_id: str | None, reason: str
    ) -> dict[str, Any]:
        return self._act(
            name, lambda x: self._keeper.release(x, user_id, reason)
        )

    def _act(
        self, name: str, action: Callable[[records.Device], records.Device]
    ) -> dict[str, Any]:
        device = self._find(name)
        try:
            self._tracker.settle_devices(device.id)
            device = action(device)
        except (keeper.Refused, *host.FAULTS) as exc:
            raise exception.Invalid(str(exc)) from exc
        self.poll()
        return views.device(device)

    def _records(self) -> tuple[records.Device, ...]:
        if not self._tracker.keeper:
            return ()
        devices = self._tracker.keeper.ledger.devices()
        return tuple(x for x in devices if x.is_guarded)

    def _find(self, name: str) -> records.Device:
        # Of those that have had an address, the one there now comes first.
        for device in self._records():
            if name.lower() in (device.address, device.id):
                return device
        raise exception.NotFound(
            f'Host {self._tracker.host} has no one-time-use device {name}.'
        )
