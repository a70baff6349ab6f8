"""Bringing each plugged port to the state that Neutron says it should have.

The agent's hooks are not enough for that. The agent calls none when a port is
unbound or a network gains a DHCP port, and repeats none that has failed. So
the hooks only note a port, and a worker reconciles the noted ports in batches.
"""

import collections
from collections.abc import Iterable
import math
import threading
import time

from oslo_context import context
from oslo_log import log as logging
import tenacity

from neutron_ovs_ext.agent import plugs
from neutron_ovs_ext.agent import ports
from neutron_ovs_ext.agent import service
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests

LOG = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_MAX_CHECK_SECONDS = 4
_RETRY_SECONDS = 2
# The worker starts once no port has been noted for the first of these times,
# or else after the second.
_QUIET_SECONDS = 0.05
_GATHER_SECONDS = 0.5
_BATCH_SIZE = 100


class Reconciler:
    def __init__(
        self, metadata: service.Service, neutron_ports: ports.Ports
    ) -> None:
        self._service = metadata
        self._ports = neutron_ports
        # Guards the service and the five attributes after it. Nothing that
        # holds it asks the Neutron server, and no hook of a port takes it.
        self._lock = threading.Lock()
        self._plugs = plugs.Plugs()
        # Restored ports that the agent has not reported yet, and may never.
        self._unreported: set[str] = set()
        self._without_address: set[str] = set()
        self._unsaved: set[str] = set()
        self._restored = False
        # What the agent has reported, with None for an unplugged port.
        self._reports: collections.deque[tuple[str, guests.Plug | None]] = (
            collections.deque()
        )
        # The ports that the worker is to reconcile, each with the request
        # that caused it. Any thread may add one.
        self._pending: dict[str, context.RequestContext | None] = {}
        self._wake = threading.Event()

    def restore(self) -> None:
        """Serve the stored records, and have each checked against Neutron.

        If that fails, the worker goes on trying.
        """
        with self._lock:
            self._save()
            # A restarted switch may have renumbered its ports, and the agent
            # is about to report them all again.
            self._reports.clear()
            self._plugs = plugs.Plugs()
            self._restored = False
            self._wake.set()
            self._try_to_restore()

    def plugged(self, port_id: str, plug: guests.Plug) -> None:
        self._reports.append((port_id, plug))
        self._schedule([port_id])

    def unplugged(self, port_id: str) -> None:
        self._reports.append((port_id, None))
        self._schedule([port_id])

    def port_changed(self, port_id: str) -> None:
        if port_id in self._plugs:
            self._schedule([port_id])

    def dhcp_port_changed(self, network_id: str) -> None:
        self._ports.dhcp_port_changed(network_id)

    def run_worker(self) -> None:
        """Reconcile the pending ports whenever there are some, for ever."""
        checked_at, check_at, retry_at = 0.0, 0.0, math.inf
        while True:
            is_woken = self._wake.wait(max(check_at - time.monotonic(), 0))
            if is_woken or time.monotonic() >= retry_at:
                self._gather()
                # Saving records stalls the switch, so a burst gets to finish.
                check_at = min(
                    time.monotonic() + _CHECK_SECONDS,
                    checked_at + _MAX_CHECK_SECONDS,
                )
                retry_at = math.inf
                if not self.reconcile_pending():
                    retry_at = time.monotonic() + _RETRY_SECONDS
            if time.monotonic() >= check_at:
                try:
                    self.check()
                except Exception:
                    LOG.exception('Could not check the metadata datapath')
                checked_at = time.monotonic()
                check_at = checked_at + _CHECK_SECONDS

    def run_fetcher(self) -> None:
        """Fetch what the worker lacks from the Neutron server, for ever."""
        until_done = tenacity.Retrying(
            retry=tenacity.retry_if_not_result(bool),
            wait=tenacity.wait_fixed(_RETRY_SECONDS),
        )
        while self._ports.has_wanted.wait():
            until_done(self.fetch_wanted)

    def fetch_wanted(self) -> bool:
        return self._ports.fetch_wanted(
            self.port_changed, self._network_changed
        )

    def reconcile_pending(self) -> bool:
        """Try each pending port once. Return False if any has failed."""
        with self._lock:
            self._read_reports()
            if not (self._restored or self._try_to_restore()):
                return False
        # Ports that have left go first, so that others can have their places.
        pending = sorted(self._pending.copy(), key=self._plugs.__contains__)
        failed = []
        for start in range(0, len(pending), _BATCH_SIZE):
            batch = pending[start : start + _BATCH_SIZE]
            failed_together = self._attempt(batch)
            if len(failed_together) == len(batch) > 1:
                # The switch may have refused the flows of just one port.
                failed += [port for port in batch if self._attempt([port])]
            else:
                failed += failed_together
        for port_id in failed:
            self._pending.setdefault(port_id, None)
        return not failed

    def check(self) -> None:
        """Save the records, and look for changes that cause no event."""
        with self._lock:
            if not self._restored:
                return
            self._save()
            if self._is_datapath_intact() and self._unreported:
                self._forget_vanished_ports()

    def _gather(self) -> None:
        """Wait for the other ports of a burst."""
        deadline = time.monotonic() + _GATHER_SECONDS
        while self._wake.is_set() and time.monotonic() < deadline:
            self._wake.clear()
            time.sleep(_QUIET_SECONDS)

    def _is_datapath_intact(self) -> bool:
        if self._restored and not self._service.is_tap_unchanged():
            LOG.warning('tap-meta was removed or replaced; restoring it.')
            self._restored = False
            self._wake.set()
        return self._restored

    def _forget_vanished_ports(self) -> None:
        self._read_reports()
        self._unreported &= set(self._plugs) & set(self._service.served)
        present = self._service.present_plugs()
        for port_id in self._unreported:
            if self._plugs[port_id] not in present:
                self._plugs.discard(port_id)
                self._schedule([port_id])

    def _save(self) -> None:
        plugged = {
            port_id: self._plugs[port_id]
            for port_id in self._unsaved
            if port_id in self._plugs
        }
        try:
            if plugged:
                self._service.save(plugged)
        except Exception:
            LOG.exception('Will try again to save the metadata records')
        else:
            self._unsaved.clear()

    def _network_changed(self, network_id: str) -> None:
        self._schedule(self._ports.on_network(network_id, self._plugs))

    def _schedule(self, port_ids: Iterable[str]) -> None:
        self._pending.update(dict.fromkeys(port_ids, context.get_current()))
        self._wake.set()

    def _read_reports(self) -> None:
        while self._reports:
            port_id, plug = self._reports.popleft()
            self._pending.setdefault(port_id, None)
            if plug is None:
                self._plugs.discard(port_id)
                continue
            self._unreported.discard(port_id)
            # The agent reports a new port before the one that it replaces.
            for displaced in self._plugs.add(port_id, plug):
                LOG.debug(
                    'Port %s has taken the device name or OpenFlow port '
                    'number of port %s',
                    port_id,
                    displaced,
                )
                self._pending.setdefault(displaced, None)

    def _try_to_restore(self) -> bool:
        try:
            self._service.restore()
        except Exception:
            LOG.exception('Will try again to restore the metadata datapath')
            return False
        self._restored = True
        for port_id, record in self._service.served.items():
            if port_id not in self._plugs:
                self._schedule(self._plugs.add(port_id, record.plug))
                self._unreported.add(port_id)
        self._schedule(self._plugs)
        return True

    def _attempt(self, port_ids: list[str]) -> list[str]:
        """Reconcile some ports together, and return those that have failed."""
        # Work that no request has caused is logged under an id of its own.
        own_request = context.RequestContext()
        failed = []
        with self._lock:
            for port_id in port_ids:
                # A write to a bridge that is gone would wait for minutes.
                if not self._is_datapath_intact():
                    return port_ids
                request = self._pending.pop(port_id, None)
                (request or own_request).update_store()
                self._unsaved.add(port_id)
                try:
                    self._reconcile(port_id)
                except Exception:
                    LOG.exception('Will try again to update port %s', port_id)
                    failed.append(port_id)
            if len(port_ids) > 1:
                own_request.update_store()
            try:
                self._service.commit()
            except Exception:
                LOG.exception('Will try again to update ports %s', port_ids)
                return port_ids
            if self._without_address and self._service.has_free_address:
                self._schedule(self._without_address)
        return failed

    def _reconcile(self, port_id: str) -> None:
        self._without_address.discard(port_id)
        plug = self._plugs.get(port_id)
        record = self._service.served.get(port_id)
        neighbours = record.guest.neighbours if record else frozenset()
        try:
            if plug is None:
                raise guests.NotServed('it is not plugged in on this host')
            self._service.serve(plug, self._ports.guest(port_id, neighbours))
            return
        except ports.NotFetched:
            LOG.debug('Port %s waits for the Neutron server', port_id)
            if record and record.plug == plug:
                # Its record is all that is known, and so it stays in force.
                return
        except guests.NotServed as exc:
            LOG.debug('Port %s gets no metadata: %s.', port_id, exc)
        except guests.InvalidGuest as exc:
            LOG.error('Port %s gets no metadata: %s.', port_id, exc)
        except addresses.RangeFull as exc:
            LOG.error('Port %s gets no metadata: %s.', port_id, exc)
            self._without_address.add(port_id)
        if port_id in self._service.served:
            self._service.withdraw(port_id)
