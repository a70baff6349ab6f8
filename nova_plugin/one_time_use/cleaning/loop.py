"""Running the service's work in threads: once, or until it is stopped."""

from collections.abc import Callable
from concurrent import futures
import dataclasses
import threading

from oslo_context import context as oslo_context
from oslo_log import log as logging

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning.service import CleaningService
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.transitions import State

LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Report:
    """What came of one device's turn."""

    device: records.Device
    #: Why the device has to wait, or else the reason in its record.
    message: str

    @property
    def is_finished(self) -> bool:
        """Say whether the device needs nothing more from anyone."""
        device = self.device
        return device.is_available or device.state is State.RETIRED


class Loop:
    def __init__(
        self,
        service: CleaningService,
        notify: Callable[[], None],
        workers: int,
    ) -> None:
        """:param notify: Sends the notifications that are still unsent."""
        self._service = service
        self._notify = notify
        self._workers = futures.ThreadPoolExecutor(workers)
        # Sending blocks for as long as the message queue is down.
        self._notifier = futures.ThreadPoolExecutor(1)
        self._last_warnings: dict[str, str] = {}

    def run_once(self) -> list[Report]:
        """Process the devices that are due. Report the dirty others too."""
        reports = list(self._workers.map(self._process, self._service.due()))
        self._send_notifications()
        processed = {report.device.id for report in reports}
        return reports + [
            Report(device, why_not)
            for device, why_not in self._service.skipped()
            if device.id not in processed
        ]

    def run(
        self,
        interval: float,
        stop: threading.Event,
        on_poll: Callable[[], None] = lambda: None,
    ) -> None:
        """Raise only the errors that need a restart or an operator."""
        busy: dict[str, futures.Future[Report]] = {}
        sending = self._notifier.submit(self._send_notifications)
        while not stop.is_set():
            # Like a periodic task, each poll has a request id of its own.
            oslo_context.RequestContext().update_store()
            privileged.check_running()
            on_poll()
            for device_id, work in list(busy.items()):
                if work.done():
                    busy.pop(device_id).result()
            for device in self._due():
                if device.id not in busy:
                    busy[device.id] = self._workers.submit(
                        self._process, device
                    )
            if sending.done():
                sending = self._notifier.submit(self._send_notifications)
            stop.wait(interval)

    def _due(self) -> list[records.Device]:
        try:
            due = self._service.due()
        except ledger.Unreadable:
            raise
        except ledger.LedgerError as exc:
            self._warn('Cleaning', exc)
            return []
        self._last_warnings.pop('Cleaning', None)
        return due

    def _send_notifications(self) -> None:
        """Send what can be sent. The rest stays in the ledger's outbox."""
        oslo_context.RequestContext().update_store()
        try:
            self._notify()
        except Exception as exc:
            self._warn('A notification', exc)
        else:
            self._last_warnings.pop('A notification', None)

    def _process(self, device: records.Device) -> Report:
        # One request id marks this work in the log, and in Placement's.
        oslo_context.RequestContext().update_store()
        subject = f'Device {device.address}'
        try:
            device = self._service.process(device)
        except ledger.Unreadable:
            raise
        except (device_store.Refused, *device_store.FAULTS) as exc:
            self._warn(subject, exc)
            return Report(device, str(exc))
        self._last_warnings.pop(subject, None)
        return Report(device, str(device.reason or ''))

    def _warn(self, subject: str, error: BaseException) -> None:
        """Log an error, unless it is the same as the subject's last one."""
        if self._last_warnings.get(subject) != str(error):
            LOG.warning('%s has to wait: %s', subject, error)
        self._last_warnings[subject] = str(error)
