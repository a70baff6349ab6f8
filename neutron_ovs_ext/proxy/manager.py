"""Keeping one HAProxy running, with the map that it should have."""

from collections.abc import Collection
import threading
import time

from oslo_log import log as logging

from neutron_ovs_ext import addresses
from neutron_ovs_ext import errors
from neutron_ovs_ext import records
from neutron_ovs_ext import settings
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import process
from neutron_ovs_ext.proxy import runtime

LOG = logging.getLogger(__name__)

_WATCH_INTERVAL = 0.5
_RETRY_INTERVAL = 5


class Proxy:
    def __init__(self, options: settings.Settings) -> None:
        self._secret = options.nova.secret
        self._files = config.files(options)
        self._process = process.Process(options.folder)
        self._runtime = runtime.Runtime(options.folder)
        self._entries: dict[str, str] = {}
        self._lock = threading.Lock()

    def running_instances(self) -> dict[str, str]:
        """Return whom the running proxy takes each Meta IP for."""
        return config.instances(self._runtime.entries())

    def is_on_tap(self) -> bool:
        return self._process.is_on_tap()

    def forget(self, ips: Collection[str]) -> None:
        """Remove entries from a proxy that an earlier agent started."""
        try:
            for ip in ips:
                self._runtime.change([ip], {})
        except runtime.Unreachable:
            self._process.stop()

    def start(self, served: Collection[records.Record]) -> None:
        """Start the proxy with these ports, or reload it without a gap."""
        with self._lock:
            self._entries = {}
            for record in served:
                self._entries.update(self._entries_of(record))
            self._start()

    def put(self, record: records.Record) -> None:
        with self._lock:
            entries = self._entries_of(record)
            if not entries.items() <= self._entries.items():
                self._change(record.address, entries)

    def remove(self, address: addresses.Address) -> None:
        with self._lock:
            self._change(address, {})

    def watch(self) -> None:
        """Start the proxy again whenever it has died. Never returns."""
        while True:
            time.sleep(_WATCH_INTERVAL)
            try:
                with self._lock:
                    # A new tap-meta has to be set up before a proxy starts.
                    if not self._process.pid and self._process.is_on_tap():
                        LOG.error('The metadata proxy died; starting it.')
                        self._start()
            except (errors.MetadataError, OSError) as exc:
                LOG.error('%s', exc)
                time.sleep(_RETRY_INTERVAL)

    def _entries_of(self, record: records.Record) -> dict[str, str]:
        return config.map_entries(
            record.address, record.guest.identity, self._secret
        )

    def _change(self, address: addresses.Address, new: dict[str, str]) -> None:
        old = [x for x in (address.ipv4, address.ipv6) if x in self._entries]
        for key in old:
            del self._entries[key]
        self._entries.update(new)
        try:
            self._runtime.change(old, new)
        except runtime.Unreachable as exc:
            # Nobody knows what its map holds now, so it must not answer.
            LOG.error('Replacing the metadata proxy. %s', exc)
            self._process.stop()
            self._start()

    def _start(self) -> None:
        # Changes through the socket never reach the file.
        rows = ''.join(f'{x} {y}\n' for x, y in self._entries.items())
        self._process.start({**self._files, config.MAP: rows})
