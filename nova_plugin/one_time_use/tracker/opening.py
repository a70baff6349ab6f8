"""Opening the ledger when the compute service starts, or as soon after."""

from nova import exception
from oslo_log import log as logging
import tenacity

from nova_plugin.one_time_use.store import ledger

LOG = logging.getLogger(__name__)

# Nova resumes guests next, and one with a PCI device needs the ledger.
_ATTEMPTS = 10
_SECONDS_BETWEEN_ATTEMPTS = 1


class Opener:
    def __init__(self, host_ledger: ledger.Ledger) -> None:
        self._ledger = host_ledger
        self._is_open = False

    def open_at_start(self, is_needed: bool) -> bool:
        """Open the ledger. Return False if the host has none, and needs none.

        A passing fault does not stop the service, which calls :meth:`open`
        until it has passed.

        :raises InvalidConfiguration: If the ledger is damaged.
        """
        try:
            for attempt in tenacity.Retrying(
                retry=tenacity.retry_if_exception(_may_pass),
                stop=tenacity.stop_after_attempt(_ATTEMPTS),
                wait=tenacity.wait_fixed(_SECONDS_BETWEEN_ATTEMPTS),
                reraise=True,
            ):
                with attempt:
                    if not (is_needed or self._ledger.exists()):
                        return False
                    self.open()
        except ledger.Unreadable as exc:
            raise exception.InvalidConfiguration(str(exc)) from exc
        except ledger.LedgerError as exc:
            LOG.error(
                'Starting with PCI devices withheld, until the ledger can be '
                'opened. %s',
                exc,
            )
        return True

    def open(self) -> None:
        """Create the ledger, or upgrade and check it, unless that is done."""
        if self._is_open:
            return
        if self._ledger.exists():
            self._ledger.upgrade()
            self._ledger.check()
        else:
            self._ledger.create()
        self._is_open = True


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, ledger.LedgerError) and not isinstance(
        error, ledger.Unreadable
    )
