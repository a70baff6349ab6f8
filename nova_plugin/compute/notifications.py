"""The versioned notification of each change of a one-time-use device."""

import threading

from oslo_context import context as oslo_context
from oslo_log import log as logging
from oslo_versionedobjects import base
from oslo_versionedobjects import fields

from nova_plugin.one_time_use import notifier
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.store.ledger import LedgerError
from nova_plugin.one_time_use.store.schema import Channel

LOG = logging.getLogger(__name__)


@base.VersionedObjectRegistry.register_if(False)
class DeviceUpdatePayload(notifier.Payload):
    VERSION = '1.0'

    fields = {
        'device_id': fields.StringField(),
        'time': fields.StringField(),
        'old_state': fields.StringField(nullable=True),
        'state': fields.StringField(),
        'events': fields.ListOfStringsField(),
        'retired': fields.BooleanField(),
        'retired_reason': fields.StringField(nullable=True),
        'vendor_id': fields.StringField(),
        'product_id': fields.StringField(),
        'model': fields.StringField(nullable=True),
        'firmware': fields.StringField(nullable=True),
        'wear_percent': fields.IntegerField(nullable=True),
        'user_id': fields.StringField(nullable=True),
    }


class UpdateSender:
    """Sends what the ledger queues, whichever process made the change."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._stopped = threading.Event()
        self._last_fault: str | None = None

    def start(self, ledger: Ledger, interval: float) -> None:
        # A send blocks for as long as the message queue is down. The process
        # would wait at its exit for the thread of a looping call.
        threading.Thread(
            target=self._run,
            args=(ledger, interval),
            name='otu-notifications',
            daemon=True,
        ).start()

    def stop(self) -> None:
        """Return at once. What is unsent is sent after the next start."""
        self._stopped.set()

    def _run(self, ledger: Ledger, interval: float) -> None:
        while not self._stopped.wait(interval):
            oslo_context.RequestContext().update_store()
            self.send(ledger)

    def send(self, ledger: Ledger) -> None:
        """Send what is unsent. A failure leaves the rest for the next call."""
        try:
            notifier.send(
                ledger,
                Channel.UPDATES,
                f'nova-compute:{self._host}',
                self._describe,
            )
        except Exception as exc:
            if self._last_fault != str(exc):
                LOG.warning(
                    'Notifications of one-time-use devices have to wait: %s',
                    exc,
                    exc_info=not isinstance(
                        exc, (LedgerError, notifier.NotSent)
                    ),
                )
            self._last_fault = str(exc)
        else:
            self._last_fault = None

    def _describe(self, entry: records.HistoryEntry) -> notifier.Notification:
        vendor_id, _, product_id = entry.model.partition(':')
        payload = DeviceUpdatePayload.of(
            self._host,
            entry,
            device_id=entry.device_id,
            old_state=entry.old_state,
            events=entry.events,
            vendor_id=vendor_id,
            product_id=product_id,
        )
        return notifier.Notification('otu_device.update', payload)
