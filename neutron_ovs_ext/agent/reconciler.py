"""Bringing each plugged port to the state that Neutron says it should have.

The agent's hooks are not enough for that. The agent calls none when a port is
unbound or a network gains a DHCP port, and repeats none that has failed.
"""

from collections.abc import Iterable
import threading

from oslo_context import context
from oslo_log import log as logging
import tenacity

from neutron_ovs_ext.agent import plugs
from neutron_ovs_ext.agent import ports
from neutron_ovs_ext.agent import service
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests

LOG = logging.getLogger(__name__)

_RETRY_SECONDS = 2


class Reconciler:
    def __init__(
        self, metadata: service.Service, neutron_ports: ports.Ports
    ) -> None:
        self._service = metadata
        self._ports = neutron_ports
        # Guards the service and the five attributes after it.
        self._lock = threading.Lock()
        self._plugs = plugs.Plugs()
        # Restored ports that the agent has not reported yet, and may never.
        self._unreported: set[str] = set()
        self._without_address: set[str] = set()
        self._unsaved: set[str] = set()
        self._restored = False
        # The ports that the worker is to reconcile, each with the request
        # that caused it. Any thread may add one, even while it has the lock.
        self._pending: dict[str, context.RequestContext | None] = {}
        self._wake = threading.Event()

    def restore(self) -> None:
        """Serve the stored records, and have each checked against Neutron."""
        with self._lock:
            self._save()
            # A restarted switch may have renumbered its ports, and the agent
            # is about to report them all again.
            self._plugs = plugs.Plugs()
            self._restored = False
            self._wake.set()
            self._restore()

    def plugged(self, port_id: str, plug: guests.Plug) -> None:
        with self._lock:
            # The agent reports a new port before the one that it replaces.
            for displaced in self._plugs.add(port_id, plug):
                LOG.debug(
                    'Port %s has taken the device name or OpenFlow port '
                    'number of port %s',
                    port_id,
                    displaced,
                )
                self._attempt(displaced)
            self._unreported.discard(port_id)
            self._attempt(port_id)

    def unplugged(self, port_id: str) -> None:
        with self._lock:
            self._plugs.discard(port_id)
            self._attempt(port_id)

    def port_changed(self, port_id: str) -> None:
        if port_id in self._plugs:
            self._schedule([port_id])

    def dhcp_port_changed(self, network_id: str) -> None:
        if self._ports.forget_neighbours(network_id):
            LOG.debug('A DHCP port of network %s has changed', network_id)
            self._schedule(self._plugs)

    def run_worker(self) -> None:
        """Reconcile the pending ports whenever there are some, for ever."""
        until_done = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda done: not done),
            wait=tenacity.wait_fixed(_RETRY_SECONDS),
        )
        while self._wake.wait():
            until_done(self.reconcile_pending)

    def reconcile_pending(self) -> bool:
        """Try each pending port once. Return False if any has failed."""
        self._wake.clear()
        # Work that no request has caused is logged under an id of its own.
        own_request = context.RequestContext()
        done = True
        try:
            with self._lock:
                if not self._restored:
                    self._restore()
            for port_id, request in self._pending.copy().items():
                (request or own_request).update_store()
                # The server may be slow or down, so the lock is not held.
                if port_id in self._plugs:
                    self._ports.fetch(port_id)
                del self._pending[port_id]
                with self._lock:
                    done &= self._attempt(port_id)
        except Exception:
            LOG.exception('Could not update the metadata datapath')
            return False
        return done

    def check(self) -> None:
        """Save the records, and look for changes that cause no event.

        This has its own thread, as it must not wait for the Neutron server.
        """
        with self._lock:
            if not self._restored:
                return
            self._save()
            if not self._service.is_tap_unchanged():
                LOG.warning('tap-meta was removed or replaced; restoring it.')
                self._restored = False
                self._wake.set()
            elif self._unreported:
                self._unreported &= set(self._plugs) & set(
                    self._service.served
                )
                present = self._service.present_plugs()
                for port_id in self._unreported:
                    if self._plugs[port_id] not in present:
                        self._plugs.discard(port_id)
                        self._attempt(port_id)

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

    def _schedule(self, port_ids: Iterable[str]) -> None:
        self._pending.update(dict.fromkeys(port_ids, context.get_current()))
        self._wake.set()

    def _restore(self) -> None:
        self._service.restore()
        self._restored = True
        for port_id, record in self._service.served.items():
            if port_id not in self._plugs:
                self._schedule(self._plugs.add(port_id, record.plug))
                self._unreported.add(port_id)
        self._schedule(self._plugs)

    def _attempt(self, port_id: str) -> bool:
        """Reconcile a port now, or else leave it to the worker."""
        if not self._restored:
            LOG.debug(
                'Port %s waits until the metadata datapath is restored',
                port_id,
            )
            self._schedule([port_id])
            return False
        self._unsaved.add(port_id)
        try:
            self._reconcile(port_id)
        except Exception:
            LOG.exception('Will try again to update port %s', port_id)
            self._schedule([port_id])
            return False
        return True

    def _reconcile(self, port_id: str) -> None:
        self._without_address.discard(port_id)
        plug = self._plugs.get(port_id)
        try:
            if plug is None:
                raise guests.NotServed('it is not plugged in on this host')
            self._service.serve(plug, self._ports.guest(port_id))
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
            self._schedule(self._without_address)
