"""The thread in which a compute service sends to the audit trail."""

import nova.conf
from oslo_log import log as logging
from oslo_service import loopingcall

from nova_plugin.compute import resource_tracker
from nova_plugin.one_time_use.audit import client
from nova_plugin.one_time_use.audit import sender

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

_SECONDS_AFTER_A_BUG = 60


class AuditTrail:
    """Reads only the ledger, so no claim ever waits for the compute API."""

    def __init__(self, tracker: resource_tracker.ResourceTracker) -> None:
        client.register(CONF)
        self._tracker = tracker
        self._loop = loopingcall.DynamicLoopingCall(self._step)

    def start(self, interval: float) -> None:
        store = self._tracker.otu_store
        self.sender = sender.Sender(
            client.Client(CONF, self._tracker.host),
            store.ledger if store else None,
            interval,
            CONF.outfitter.history_retention_days,
        )
        self._loop.start(initial_delay=interval)

    def stop(self) -> None:
        self._loop.stop()

    def _step(self) -> float:
        try:
            return self.sender.step()
        except Exception:
            LOG.exception('Nothing could be sent to the audit trail.')
            return _SECONDS_AFTER_A_BUG
