"""Running the service's work in threads: once, or until it is stopped."""

from collections.abc import Callable
from concurrent import futures
import threading

from oslo_log import log as logging

from nova_plugin.one_time_use import keeper
from nova_plugin.one_time_use import ledger
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaning import privileged
from nova_plugin.one_time_use.cleaning import service as services

LOG = logging.getLogger(__name__)


class Loop:
    def __init__(
        self,
        service: services.Service,
        announce: Callable[[], None],
        workers: int,
    ) -> None:
        self._service = service
        self._announce = announce
        self._workers = futures.ThreadPoolExecutor(workers)
        # Sending waits for as long as the message queue is down.
        self._announcer = futures.ThreadPoolExecutor(1)
        self._faults: dict[str, str] = {}

    def run_once(self) -> list[records.Device]:
        """Attend to each device that is due, and return their records."""
        ended = list(self._workers.map(self._attend, self._service.due()))
        self._announce()
        return ended

    def run(self, interval: float, stop: threading.Event) -> None:
        """Raise what only a restart or an operator can mend."""
        busy: dict[str, futures.Future[records.Device]] = {}
        sending = self._announcer.submit(self._announce)
        while not stop.is_set():
            privileged.check_running()
            for name in [x for x, work in busy.items() if work.done()]:
                busy.pop(name).result()
            for device in self._service.due():
                if device.id not in busy:
                    busy[device.id] = self._workers.submit(
                        self._attend, device
                    )
            if sending.done():
                if error := sending.exception():
                    self._warn('A notification', error)
                sending = self._announcer.submit(self._announce)
            stop.wait(interval)

    def _attend(self, device: records.Device) -> records.Device:
        subject = f'Device {device.address}'
        try:
            device = self._service.attend(device)
        except ledger.Unreadable:
            raise
        except (keeper.Refused, *keeper.FAULTS) as exc:
            self._warn(subject, exc)
        else:
            self._faults.pop(subject, None)
        return device

    def _warn(self, subject: str, fault: BaseException) -> None:
        """Log a fault that lasts only once."""
        if self._faults.get(subject) != str(fault):
            LOG.warning('%s has to wait: %s', subject, fault)
        self._faults[subject] = str(fault)
