"""Bringing each plugged port to the state that Neutron says it should have.

The agent's hooks are not enough for that. It calls none when a port is
unbound or a network gains a DHCP port, and repeats none that has failed.
"""

from collections.abc import Iterable
import threading
import time

from oslo_log import log as logging

from neutron_ovs_ext import addresses
from neutron_ovs_ext import guests
from neutron_ovs_ext import ports
from neutron_ovs_ext import service

LOG = logging.getLogger(__name__)

_RETRY_INTERVAL = 2
_CHECK_INTERVAL = 1


class Reconciler:
    def __init__(self, metadata: service.Service, source: ports.Ports) -> None:
        self._service = metadata
        self._ports = source
        # Guards the service and the five attributes after it.
        self._lock = threading.Lock()
        self._plugs: dict[str, guests.Plug] = {}
        # Restored ports that the agent has not reported yet, and may never.
        self._unreported: set[str] = set()
        self._without_address: set[str] = set()
        self._unsaved: set[str] = set()
        self._restored = False
        # The ports that the worker is to look at. Any thread may add to them,
        # even one that holds the lock.
        self._pending: set[str] = set()
        self._wake = threading.Event()

    def restore(self) -> None:
        """Carry on from the stored records, and have each one checked."""
        with self._lock:
            self._save()
            # A restarted switch may have renumbered its ports, and the agent
            # is about to report them all again.
            self._plugs = {}
            self._restored = False
            self._wake.set()
            self._restore()

    def plugged(self, port_id: str, plug: guests.Plug) -> None:
        with self._lock:
            # The agent reports a new port before the one that it replaces.
            for other, place in list(self._plugs.items()):
                if other != port_id and (
                    place.ofport == plug.ofport or place.name == plug.name
                ):
                    del self._plugs[other]
                    self._attempt(other)
            self._plugs[port_id] = plug
            self._unreported.discard(port_id)
            self._attempt(port_id)

    def unplugged(self, port_id: str) -> None:
        with self._lock:
            self._plugs.pop(port_id, None)
            self._attempt(port_id)

    def port_changed(self, port_id: str) -> None:
        if port_id in self._plugs:
            self._schedule([port_id])

    def dhcp_port_changed(self, network_id: str) -> None:
        if self._ports.forget_neighbours(network_id):
            self._schedule(list(self._plugs))

    def work(self) -> None:
        """Do whatever has been put off. Never returns."""
        while True:
            self._wake.wait()
            self._wake.clear()
            try:
                done = self._work_once()
            except Exception:
                LOG.exception('Could not update the metadata datapath')
                done = False
            if not done:
                time.sleep(_RETRY_INTERVAL)
                self._wake.set()

    def watch(self) -> None:
        """Do what cannot wait for the Neutron server. Never returns."""
        while True:
            time.sleep(_CHECK_INTERVAL)
            try:
                self._check()
            except Exception:
                LOG.exception('Could not check the metadata datapath')

    def _check(self) -> None:
        """Save the records, and look for changes that no one tells us of."""
        with self._lock:
            if not self._restored:
                return
            self._save()
            if not self._service.proxy.is_on_tap():
                LOG.warning('tap-meta was removed or made anew; restoring it.')
                self._restored = False
                self._wake.set()
            elif self._unreported:
                self._unreported &= self._plugs.keys() & self._service.served
                present = self._service.plugs()
                for port_id in self._unreported:
                    if self._plugs[port_id] not in present:
                        del self._plugs[port_id]
                        self._attempt(port_id)

    def _save(self) -> None:
        try:
            if plugged := self._unsaved & self._plugs.keys():
                self._service.save({x: self._plugs[x] for x in plugged})
        except Exception:
            LOG.exception('Will try again to save the metadata records')
        else:
            self._unsaved.clear()

    def _work_once(self) -> bool:
        with self._lock:
            if not self._restored:
                self._restore()
        done = True
        for port_id in list(self._pending):
            # The server may be slow or away, so it is asked without the lock.
            if port_id in self._plugs:
                self._ports.fetch(port_id)
            self._pending.discard(port_id)
            with self._lock:
                done &= self._attempt(port_id)
        return done

    def _schedule(self, port_ids: Iterable[str]) -> None:
        self._pending.update(port_ids)
        self._wake.set()

    def _restore(self) -> None:
        self._service.restore()
        self._restored = True
        for port_id, record in self._service.served.items():
            if port_id not in self._plugs:
                self._plugs[port_id] = record.plug
                self._unreported.add(port_id)
        self._schedule(self._plugs)

    def _attempt(self, port_id: str) -> bool:
        """Reconcile a port now, or else leave it to the worker."""
        if not self._restored:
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
            guest = self._ports.guest(port_id) if plug else None
            if plug and guest:
                self._service.serve(plug, guest)
                return
        except guests.InvalidGuest as exc:
            LOG.error('Port %s gets no metadata: %s.', port_id, exc)
        except addresses.RangeFull as exc:
            LOG.error('Port %s gets no metadata: %s.', port_id, exc)
            self._without_address.add(port_id)
        if port_id in self._service.served:
            self._service.withdraw(port_id)
            self._schedule(self._without_address)
