"""Keeping the proxy running, with the map that the agent has given it."""

from collections.abc import Collection, Mapping
import threading

from oslo_log import log as logging

from neutron_ovs_ext import errors
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.proxy import manager
from neutron_ovs_ext.switch import datapath

LOG = logging.getLogger(__name__)


class Supervisor:
    """When a change of the map returns, no proxy has the former entries.

    A proxy that cannot start is no reason to fail a change or to stop the
    agent. :meth:`check`, which any thread may call, goes on trying.
    """

    def __init__(
        self, proxy: manager.Proxy, datapath: datapath.Datapath
    ) -> None:
        self._proxy = proxy
        self._datapath = datapath
        self._lock = threading.Lock()
        self._entries: dict[str, str] = {}
        # False from take_over() until start().
        self._is_supervising = False
        # False from a failed change of the map until the proxy is stopped.
        self._is_map_known = True
        # Whether guests' new connections are held. None if that is unknown.
        self._is_holding: bool | None = None

    def take_over(self) -> dict[str, str]:
        """Return the running map, and start no proxy until :meth:`start`."""
        with self._lock:
            self._is_supervising = False
            self._is_holding = None
            return self._proxy.take_over()

    def remove_inherited(self, ips: Collection[str]) -> None:
        with self._lock:
            self._proxy.remove_inherited(ips)

    def make_way(self) -> None:
        """Stop a proxy that cannot be reloaded, without losing a request."""
        with self._lock:
            if not (self._is_map_known and self._proxy.can_reload()):
                self._hold(True)
                self._proxy.drain()
                try:
                    self._stop()
                except errors.MetadataError:
                    self._hold(False)
                    raise

    def start(self, entries: Mapping[str, str]) -> None:
        with self._lock:
            self._entries = dict(entries)
            try:
                self._start()
            except errors.MetadataError as exc:
                LOG.error('%s The agent will try again.', exc)
                # One that could not be reloaded still has its earlier map.
                self._is_map_known = False
            self._is_supervising = True

    def put(self, entries: Mapping[str, str]) -> None:
        """Add entries to the map, or change their values."""
        with self._lock:
            present = self._entries
            before = {key: present[key] for key in entries if key in present}
            present.update(entries)
            self._update(difference.between(entries, before))

    def remove(self, ips: Collection[str]) -> None:
        with self._lock:
            stray = [ip for ip in ips if self._entries.pop(ip, None)]
            self._update(difference.Difference({}, {}, stray))

    def check(self) -> None:
        """Start the proxy if it has died, or reload it if it is outdated."""
        with self._lock:
            # A new tap-meta has to be set up first.
            if not (
                self._is_supervising and self._datapath.is_tap_unchanged()
            ):
                return
            if not self._is_map_known:
                self._stop()
                self._start()
            elif self._proxy.is_outdated():
                self._start()
            elif not self._proxy.is_running():
                LOG.error('The metadata proxy died; starting it.')
                self._start()
            self._hold(False)
            self._proxy.relay_log()

    def _update(self, changes: difference.Difference[str, str]) -> None:
        if self._is_map_known and changes:
            self._is_map_known = False
            try:
                self._proxy.update(changes, self._entries)
            except errors.MetadataError as exc:
                LOG.error('Replacing the metadata proxy. %s', exc)
            else:
                self._is_map_known = True
        if not self._is_map_known:
            # A reload would let it answer from its unknown map for a while.
            self._stop()
            try:
                self._start()
            except errors.MetadataError as exc:
                LOG.error('%s The agent will try again.', exc)

    def _stop(self) -> None:
        self._proxy.stop()
        self._is_map_known = True

    def _start(self) -> None:
        try:
            self._proxy.start(self._entries)
        except errors.MetadataError as exc:
            # Guests must not reach another program that has the proxy's port.
            running = self._proxy.is_running()
            others = [] if running else self._proxy.other_listeners()
            self._hold(bool(others))
            cause = (
                f'Its port is taken by {", ".join(others)}. Stop that '
                f'program, or change [METADATA] host_proxy_listen_port.'
                if others
                else exc
            )
            raise errors.MetadataError(
                f'The metadata proxy cannot start. {cause}'
            ) from exc
        self._hold(False)

    def _hold(self, hold: bool) -> None:
        if self._is_holding != hold:
            self._is_holding = None
            self._datapath.hold_connections(hold)
            self._is_holding = hold
