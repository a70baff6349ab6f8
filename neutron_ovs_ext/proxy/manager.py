"""The host's HAProxy: its files, its process and its map, as one object."""

from collections.abc import Collection, Mapping

from neutron_ovs_ext import settings
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import process
from neutron_ovs_ext.proxy import runtime


class Proxy:
    """The caller keeps track of the map, and serialises the changes."""

    def __init__(self, options: settings.Settings) -> None:
        self._files = config.files(options)
        self._process = process.Process(options.folder)
        self._runtime = runtime.Runtime(options.folder)

    def entries(self) -> dict[str, str]:
        return self._runtime.entries()

    def is_running(self) -> bool:
        return self._process.pid is not None

    def is_tap_unchanged(self) -> bool:
        return self._process.is_tap_unchanged()

    def start(self, entries: Mapping[str, str]) -> None:
        """Start the proxy with this map, or reload it without a gap."""
        # Changes through the runtime socket never reach the file.
        rows = ''.join(f'{key} {value}\n' for key, value in entries.items())
        self._process.start({**self._files, config.MAP: rows})

    def stop(self) -> None:
        self._process.stop()

    def update(self, changes: difference.Difference[str, str]) -> None:
        """Change the running proxy's map, or raise runtime.Unreachable."""
        if changes:
            self._runtime.change(
                [*changes.stray, *changes.wrong], changes.to_write
            )

    def remove_inherited(self, ips: Collection[str]) -> None:
        """Remove entries from a proxy that is about to be reloaded."""
        try:
            for ip in ips:
                self._runtime.change([ip], {})
        except runtime.Unreachable:
            self.stop()
