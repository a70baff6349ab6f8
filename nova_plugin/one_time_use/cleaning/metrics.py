"""The cleaner's Prometheus metrics."""

from collections.abc import Container, Iterable, Iterator
import datetime
import itertools
from wsgiref import simple_server

from oslo_log import log as logging
import prometheus_client
from prometheus_client import registry
from prometheus_client.core import GaugeMetricFamily

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import views
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.records import Result
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.store.ledger import LedgerError
from nova_plugin.one_time_use.store.schema import Channel
from nova_plugin.one_time_use.transitions import State

LOG = logging.getLogger(__name__)

# A change of key takes seconds, and writing zeroes to a large drive hours.
_DURATION_BUCKETS = (5, 15, 60, 300, 900, 1800, 3600, 7200, 14400, 28800)
_AWAITING_CLEAN = (State.DIRTY, State.CLEANING)
_WITHHELD = (State.RETURNING, State.CHECKING)


class CannotListen(Exception):
    """The address or the port for the metrics cannot be used."""


class Metrics:
    def __init__(self, ledger: Ledger) -> None:
        prometheus_client.disable_created_metrics()
        self.registry = prometheus_client.CollectorRegistry()
        self.registry.register(_LedgerCollector(ledger))
        self._cleans = prometheus_client.Counter(
            'outfitter_otu_cleans',
            'The cleans that have ended since the cleaner started.',
            ['result'],
            registry=self.registry,
        )
        self._durations = prometheus_client.Histogram(
            'outfitter_otu_clean_duration_seconds',
            'How long cleans took, other than interrupted ones.',
            ['result'],
            buckets=_DURATION_BUCKETS,
            registry=self.registry,
        )
        # increase() would miss the first clean of a series that began at 1.
        for result in Result:
            self._cleans.labels(result)
            if result is not Result.INTERRUPTED:
                self._durations.labels(result)

    def count_clean(self, attempt: records.CleanAttempt) -> None:
        self._cleans.labels(attempt.result).inc()
        # An interrupted clean is recorded when it is noticed, however late.
        if attempt.result is not Result.INTERRUPTED:
            self._durations.labels(attempt.result).observe(
                _seconds_between(attempt.started_at, attempt.finished_at)
            )

    def serve(self, address: str, port: int) -> simple_server.WSGIServer:
        """Answer scrapes, from threads that do not delay the process's exit.

        :raises CannotListen: If the port is in use, for example.
        """
        try:
            server, _ = prometheus_client.start_http_server(
                port, address, self.registry
            )
        except OSError as exc:
            raise CannotListen(
                f'Metrics cannot be served on port {port} of {address}: '
                f'{exc.strerror}. See [outfitter] metrics_listen and '
                f'metrics_listen_port.'
            ) from exc
        LOG.info('Serving metrics on port %d of %s.', port, address)
        return server


class _LedgerCollector(registry.Collector):
    """Reads the ledger at each scrape, as the compute service also writes."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> list[GaugeMetricFamily]:
        try:
            gauges = [*self._device_gauges(), *self._outbox_gauges()]
        except LedgerError as exc:
            # Zeroes would say that all is well, so the gauges are left out.
            LOG.debug('A scrape could not read the ledger: %s', exc)
            gauges = []
        readable = GaugeMetricFamily(
            'outfitter_otu_ledger_readable',
            'Whether this scrape could read the ledger.',
            value=bool(gauges),
        )
        return [readable, *gauges]

    def _device_gauges(self) -> Iterator[GaugeMetricFamily]:
        # A host that has never had a one-time-use device has no ledger.
        stored = self._ledger.devices() if self._ledger.exists() else []
        devices = [device for device in stored if device.is_guarded]

        states = [views.device(device)['state'] for device in devices]
        by_state = GaugeMetricFamily(
            'outfitter_otu_devices',
            'The devices, by the state in which they are listed.',
            labels=['state'],
        )
        for state in views.STATES:
            by_state.add_metric([state], states.count(state))
        yield by_state

        yield GaugeMetricFamily(
            'outfitter_otu_missing_devices',
            'The devices that left the host, and are not erased or retired.',
            value=sum(map(_is_missing, devices)),
        )
        yield GaugeMetricFamily(
            'outfitter_otu_oldest_dirty_age_seconds',
            'The longest time that a device has been dirty or being cleaned.',
            value=self._oldest_age(devices, _AWAITING_CLEAN),
        )
        yield GaugeMetricFamily(
            'outfitter_otu_oldest_withheld_age_seconds',
            'The longest time that a clean device has waited to be offered.',
            value=self._oldest_age(
                itertools.filterfalse(_waits_for_port, devices), _WITHHELD
            ),
        )

    def _oldest_age(
        self, devices: Iterable[records.Device], states: Container[State]
    ) -> float:
        ages = (
            _seconds_between(self._since(device, states), records.now())
            for device in devices
            if device.present and device.state in states
        )
        return max(ages, default=0)

    def _since(self, device: records.Device, states: Container[State]) -> str:
        """Return since when a device has been in one or another of the states.

        The record's ``since`` is only the time of its latest event.
        """
        since, limit = device.since, 16
        while True:
            history = self._ledger.history(device.id, limit)
            for entry in reversed(history):
                if entry.state not in states:
                    return since
                since = entry.time
            if len(history) < limit:
                return since
            limit *= 4

    def _outbox_gauges(self) -> Iterator[GaugeMetricFamily]:
        counts = GaugeMetricFamily(
            'outfitter_otu_unsent_events',
            "The events in the ledger's outbox.",
            labels=['channel'],
        )
        ages = GaugeMetricFamily(
            'outfitter_otu_oldest_unsent_age_seconds',
            "The age of the oldest event in the ledger's outbox.",
            labels=['channel'],
        )
        for channel in Channel:
            count, age = self._backlog(channel)
            counts.add_metric([channel], count)
            ages.add_metric([channel], age)
        yield counts
        yield ages

    def _backlog(self, channel: Channel) -> tuple[int, float]:
        """Return the count of a channel's entries, and the oldest's age."""
        ledger = self._ledger
        if not (ledger.exists() and (first := ledger.unsent(channel, 1))):
            return 0, 0
        (oldest,) = first.values()
        age = _seconds_between(oldest.time, records.now())
        return ledger.count_unsent(channel), age


def _waits_for_port(device: records.Device) -> bool:
    # A server may keep the drive's other port for as long as it likes.
    return bool(device.reason and device.reason.code == Code.PORT_NOT_CLEAN)


def _is_missing(device: records.Device) -> bool:
    return not (device.present or device.erased) and device.retirement is None


def _seconds_between(start: str, end: str) -> float:
    parse = datetime.datetime.fromisoformat
    # The clock may have been set back in between.
    return max(0, (parse(end) - parse(start)).total_seconds())
