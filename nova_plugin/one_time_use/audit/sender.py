"""Moving a ledger's history from its outbox to the audit trail.

An entry leaves the outbox only after the API has stored it, and the API
ignores one that it has already. So no entry is lost, and none is doubled.
"""

from collections.abc import Mapping
import datetime
import json
import random
import time
from typing import Any

from oslo_log import log as logging
from oslo_utils import timeutils

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.audit import client
from nova_plugin.one_time_use.audit import entries
from nova_plugin.one_time_use.store import serialization
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.store.ledger import LedgerError
from nova_plugin.one_time_use.store.schema import Channel

LOG = logging.getLogger(__name__)

_BATCH_ENTRIES = 100
# By default, Nova's API refuses a body of more than 112 KiB, and the summary
# needs room too.
_BATCH_BYTES = 72 * 1024
_TEXT_LENGTH = 2000

# All of these are in seconds.
_HEARTBEAT = 60
_HEARTBEAT_WITHOUT_LEDGER = 300
_LONGEST_BACK_OFF = 30
_LONGEST_BACK_OFF_WITHOUT_LEDGER = 300
_RETRY_REFUSED = 600
_PRUNE_INTERVAL = 3600


class Sender:
    def __init__(
        self,
        api: client.Client,
        ledger: Ledger | None,
        interval: float,
        retention_days: int = 0,
    ) -> None:
        """:param ledger: None on a host that has no one-time-use devices."""
        self._api = api
        self._ledger = ledger
        self._interval = interval
        self._retention_days = retention_days
        self._back_off = 0.0
        self._next_heartbeat = self._next_prune = time.monotonic()
        #: When to try again each entry that the API has refused, by number.
        self._refused: dict[int, float] = {}

    def step(self) -> float:
        """Send one report if one is due. Return the seconds until the next."""
        try:
            has_more = self._send()
        except (client.Unavailable, LedgerError) as exc:
            fault = str(exc)
        else:
            return self._succeeded(has_more)
        return self._failed(fault)

    def _succeeded(self, has_more: bool) -> float:
        if self._back_off and self._ledger:
            LOG.info('The audit trail can be reached again.')
        self._back_off = 0
        return 0 if has_more else self._interval

    def _failed(self, cause: str) -> float:
        is_news = self._ledger and not self._back_off
        LOG.log(
            logging.WARNING if is_news else logging.DEBUG,
            'The history of one-time-use devices waits in the ledger until '
            'the audit trail can be reached: %s',
            cause,
        )
        # Only a report that gets through shows that the fault has passed.
        self._next_heartbeat = time.monotonic()
        longest = (
            _LONGEST_BACK_OFF
            if self._ledger
            else _LONGEST_BACK_OFF_WITHOUT_LEDGER
        )
        self._back_off = min(2 * self._back_off or 2, longest)
        # The hosts of a fleet should not all come back at the same moment.
        return self._back_off * random.uniform(0.5, 1)

    def _send(self) -> bool:
        """Send a batch or a heartbeat, and say whether more may be waiting."""
        if not self._ledger:
            if time.monotonic() >= self._next_heartbeat:
                self._api.report([], entries.Summary(has_ledger=False))
                self._next_heartbeat = (
                    time.monotonic() + _HEARTBEAT_WITHOUT_LEDGER
                )
            return False
        if batch := self._next_batch(self._ledger):
            self._deliver(self._ledger, batch)
            return True
        if time.monotonic() >= self._next_heartbeat:
            self._report(self._ledger, {})
        self._prune(self._ledger)
        return False

    def _next_batch(self, ledger: Ledger) -> dict[int, Any]:
        now = time.monotonic()
        resting = {n for n, due in self._refused.items() if due > now}
        unsent = ledger.unsent(Channel.AUDIT, _BATCH_ENTRIES + len(resting))
        batch: dict[int, Any] = {}
        size = 0
        for number, entry in unsent.items():
            if number in resting:
                continue
            event = _event(number, entry)
            size += len(json.dumps(event))
            if batch and (size > _BATCH_BYTES or len(batch) == _BATCH_ENTRIES):
                break
            batch[number] = event
        return batch

    def _deliver(self, ledger: Ledger, batch: Mapping[int, Any]) -> None:
        """Send a batch, halving it to find any entry that the API refuses."""
        try:
            self._report(ledger, batch)
        except client.Refused as refusal:
            # If an empty report fails too, then no entry is to blame.
            self._report(ledger, {})
            numbers = list(batch)
            if len(numbers) == 1:
                self._set_aside(numbers[0], refusal)
                return
            middle = len(numbers) // 2
            for half in (numbers[:middle], numbers[middle:]):
                self._deliver(ledger, {n: batch[n] for n in half})

    def _set_aside(self, number: int, refusal: client.Refused) -> None:
        LOG.log(
            logging.DEBUG if number in self._refused else logging.ERROR,
            'The audit trail refuses entry %d of the ledger. The entry stays '
            'queued, and later ones are sent meanwhile. %s',
            number,
            refusal,
        )
        self._refused[number] = time.monotonic() + _RETRY_REFUSED

    def _report(self, ledger: Ledger, batch: Mapping[int, Any]) -> None:
        progress = ledger.audit_progress()
        summary = entries.Summary(
            last_sent=progress.last_sent,
            unsent=progress.unsent - len(batch),
            damaged=progress.damaged,
            devices={device.id: device.present for device in ledger.devices()},
        )
        after = self._api.report(list(batch.values()), summary)
        if after is not None:
            ledger.audit_again(after)
            raise client.Unavailable(
                f'It lacks the entries after number {after}, as if it had '
                f'been restored from a backup. They will be sent again.'
            )
        self._next_heartbeat = time.monotonic() + _HEARTBEAT
        if batch:
            ledger.mark_sent(Channel.AUDIT, batch)
        for number in batch:
            self._refused.pop(number, None)

    def _prune(self, ledger: Ledger) -> None:
        if self._retention_days and time.monotonic() >= self._next_prune:
            self._next_prune = time.monotonic() + _PRUNE_INTERVAL
            age = datetime.timedelta(days=self._retention_days)
            ledger.prune(str(entries.format_time(timeutils.utcnow() - age)))


def _event(number: int, entry: records.HistoryEntry) -> dict[str, Any]:
    values = json.loads(serialization.dump(entry), object_hook=_sendable)
    return {**values, 'number': number}


def _sendable(values: dict[str, Any]) -> dict[str, Any]:
    """Cut a cleaner's long message, and escape what is not UTF-8 in it."""
    return {
        key: value[:_TEXT_LENGTH].encode(errors='backslashreplace').decode()
        if isinstance(value, str)
        else value
        for key, value in values.items()
    }
