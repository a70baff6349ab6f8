"""A compute service's polling of its one-time-use devices, and their RPCs."""

from collections.abc import Callable, Iterator, Sequence
import contextlib
import os
import signal
import time
from typing import Any, TypeVar

from nova import exception
from oslo_context import context as oslo_context
from oslo_log import log as logging
from oslo_service import loopingcall

from nova_plugin import rpcapi
from nova_plugin.compute import resource_tracker
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import views
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.tracker import operations
from nova_plugin.one_time_use.tracker import reconcile
from outfitter import errors

LOG = logging.getLogger(__name__)

_Result = TypeVar('_Result')

_HISTORY_LENGTH = 200
# The seconds between two tries of what has failed, or was left waiting.
_RETRY_INTERVAL = 10


class Devices:
    def __init__(self, tracker: resource_tracker.ResourceTracker) -> None:
        self._tracker = tracker
        self._loop = loopingcall.FixedIntervalLoopingCall(self._poll_in_thread)
        self._last_fault: str | None = None
        self._was_damaged = False
        self._next_retry = 0.0

    def start(self, interval: float) -> None:
        """Poll from a thread, as Nova's periodic tasks wait for each other."""
        if self._tracker.otu_store:
            self._loop.start(
                interval, initial_delay=interval, stop_on_exception=False
            )

    def stop(self) -> None:
        self._loop.stop()

    def _poll_in_thread(self) -> None:
        # Like a periodic task, each poll has a request id of its own.
        oslo_context.RequestContext().update_store()
        if time.monotonic() >= self._next_retry:
            self.poll()
            self._next_retry = time.monotonic() + _RETRY_INTERVAL
        elif self._was_damaged or not self._last_fault:
            self.poll(retry_stalled=False)

    def poll(self, retry_stalled: bool = True) -> None:
        """Make the changes of state that are due. A failure delays them."""
        try:
            self._tracker.reconcile_devices(retry_stalled)
        except Exception as exc:
            self._failed(exc)
        else:
            self._last_fault, self._was_damaged = None, False

    def _failed(self, error: Exception) -> None:
        is_damaged = isinstance(error, ledger.Unreadable)
        # A file that is being restored is damaged for a moment.
        if is_damaged and self._was_damaged:
            LOG.critical('Stopping. %s', error)
            self.stop()
            os.kill(os.getpid(), signal.SIGTERM)
        elif not isinstance(error, reconcile.FAULTS):
            LOG.error(
                'One-time-use devices could not be checked.', exc_info=error
            )
        elif self._last_fault != str(error):
            LOG.warning('One-time-use devices have to wait: %s', error)
        self._last_fault, self._was_damaged = str(error), is_damaged

    def list(self) -> list[dict[str, Any]]:
        return [views.device(device) for device in self._records()]

    def show(self, name: str) -> dict[str, Any]:
        device = self._find(name)
        assert self._tracker.otu_store, 'the device was found in its ledger'
        # One entry more than is shown tells whether there are older ones.
        with _refusing():
            history = self._tracker.otu_store.ledger.history(
                device.id, _HISTORY_LENGTH + 1
            )
        return {
            **views.device(device),
            'history': [
                views.history_entry(entry)
                for entry in history[-_HISTORY_LENGTH:]
            ],
            'history_truncated': len(history) > _HISTORY_LENGTH,
        }

    def act_on_one(
        self,
        name: str,
        operation: operations.Operation,
        deadline: float | None = None,
    ) -> dict[str, Any]:
        device = self._find(name)
        return views.device(
            self._act(
                lambda host: operations.on_one(host, device, operation),
                deadline,
            )
        )

    def act_on_new(
        self, operation: operations.Operation, deadline: float | None = None
    ) -> Sequence[dict[str, Any]]:
        if not self._tracker.otu_store:
            return []
        devices = self._act(
            lambda host: operations.on_new(host, operation), deadline
        )
        return [views.device(device) for device in devices]

    def _act(
        self,
        action: Callable[[reconcile.HostDevices], _Result],
        deadline: float | None,
    ) -> _Result:
        def act_in_time(host: reconcile.HostDevices) -> _Result:
            # This is under the tracker's lock, which can take long to get.
            rpcapi.check_deadline(deadline)
            return action(host)

        with _refusing():
            result: _Result = self._tracker.with_devices(act_in_time)
        self.poll()
        return result

    def _records(self) -> tuple[records.Device, ...]:
        if not self._tracker.otu_store:
            return ()
        with _refusing():
            devices = self._tracker.otu_store.ledger.devices()
        return tuple(device for device in devices if device.is_guarded)

    def _find(self, name: str) -> records.Device:
        # Of the devices that have had an address, the present one comes first.
        for device in self._records():
            if name.lower() in (device.address, device.id):
                return device
        raise exception.NotFound(
            f'Host {self._tracker.host} has no one-time-use device {name}.'
        )


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    # Only Nova's own exception types cross RPC. They keep their keyword
    # arguments, so the error code travels as one.
    try:
        yield
    except device_store.Refused as exc:
        raise exception.Invalid(str(exc), error_code=exc.code.value) from exc
    except reconcile.FAULTS as exc:
        raise exception.Invalid(
            str(exc), error_code=errors.Code.OTU_HOST_NOT_READY.value
        ) from exc
