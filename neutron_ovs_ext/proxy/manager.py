"""The host's HAProxy: its files, its process and its map, as one object."""

from collections.abc import Collection, Mapping
import dataclasses
import json
import pathlib
import socket
import time

from oslo_log import log as logging
import tenacity

from neutron_ovs_ext import settings
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.proxy import certificates
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import daemon
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import resolver
from neutron_ovs_ext.proxy import runner
from neutron_ovs_ext.proxy import runtime
from neutron_ovs_ext.proxy import service_client
from neutron_ovs_ext.switch import sockets
from neutron_ovs_ext.switch import tap

LOG = logging.getLogger(__name__)

# The datapath goes on using its cached flows for a moment after a change.
_SETTLE_SECONDS = 0.3
_DRAIN_SECONDS = 2
# Of the lines that are found at one look. A guest can cause any number.
_MAX_RELAYED_LINES = 5


def stop(folder: pathlib.Path) -> None:
    """Stop the folder's HAProxy, whoever runs it."""
    daemon.Daemon(folder).stop()
    service_client.ServiceClient(folder).stop()


def listens_on_tap(folder: pathlib.Path) -> bool:
    """Tell whether ``tap-meta`` is the one that the proxy started on.

    A listener is bound to an interface's index. If the interface is
    re-created, the listener receives nothing, even after a reload.
    """
    return _has_content(folder / paths.TAP_INDEX, str(tap.index()))


class Proxy:
    """The caller keeps track of the map, and serialises the changes."""

    def __init__(
        self, options: settings.Settings, nova: resolver.Resolver
    ) -> None:
        self._options = options
        self._folder = options.folder
        self._nova = nova
        self._certificates = certificates.files(options.nova)
        self._runtime = runtime.Runtime(self._folder)
        self._service = service_client.ServiceClient(self._folder)
        self._runner: runner.Runner
        if options.proxy_is_service:
            self._runner, self._log = self._service, config.Log.STDOUT
        else:
            self._runner = daemon.Daemon(self._folder)
            self._log = (
                config.Log.SYSLOG if _has_syslog() else config.Log.BUFFER
            )
        self._started_with: list[str] | None = None
        self._log_lines: list[str] = []

    def check_settings(self) -> None:
        """Raise MetadataError if HAProxy could never start."""
        # The service's HAProxy may be in another container.
        if not self._options.proxy_is_service:
            daemon.check(self._options, self._certificates)

    def take_over(self) -> dict[str, str]:
        """Return the running map. No HAProxy then starts before start()."""
        self._service.suspend()
        return self._runtime.entries()

    def remove_inherited(self, ips: Collection[str]) -> None:
        """Remove entries from a proxy that is about to be reloaded."""
        try:
            self._runtime.apply(difference.Difference({}, {}, list(ips)))
        except runtime.Unreachable:
            self.stop()

    def is_running(self) -> bool:
        return self._runner.is_running()

    def is_outdated(self) -> bool:
        """Tell whether it has yet to start with Nova's present addresses."""
        return self._started_with != self._nova.addresses

    def can_reload(self) -> bool:
        """Tell whether a new HAProxy could use the running one's sockets."""
        return _has_listeners(self._options) and self._runtime.answers()

    def other_listeners(self) -> list[str]:
        """Describe what has the proxy's port, while it is not running."""
        return sockets.listeners(self._options.listen_port)

    def drain(self) -> None:
        """Give the open connections a moment to end."""
        if self._runtime.answers():
            time.sleep(_SETTLE_SECONDS)
            tenacity.Retrying(
                retry=tenacity.retry_if_result(bool),
                wait=tenacity.wait_fixed(0.05),
                stop=tenacity.stop_after_delay(_DRAIN_SECONDS),
                retry_error_callback=lambda _: None,
            )(self._runtime.connections)

    def start(self, entries: Mapping[str, str]) -> None:
        """Start the proxy with this map, or reload it without a gap."""
        try:
            self._start(self._options, entries)
        except runner.CannotStart as exc:
            if not self._options.prometheus:
                raise
            # Guests are served even if the port for the metrics is taken.
            options = dataclasses.replace(self._options, prometheus=None)
            self._start(options, entries)
            self._options = options
            LOG.error(
                'The metadata proxy runs without its metrics until the agent '
                'is restarted. %s',
                exc,
            )

    def _start(
        self, options: settings.Settings, entries: Mapping[str, str]
    ) -> None:
        self._started_with, addresses = None, self._nova.addresses
        if not _has_listeners(options):
            # An HAProxy that fails to bind one address has the running one
            # close all of its sockets, also those that the two now share.
            self.stop()
        for name, content in {
            **self._certificates,
            paths.TAP_INDEX: str(tap.index()),
            paths.LISTENERS: _listeners(options),
        }.items():
            runner.write(self._folder / name, content)
        text = config.render(options, addresses, self._log)
        self._runner.start(text, entries)
        self._started_with = addresses

    def stop(self) -> None:
        stop(self._folder)

    def update(
        self,
        changes: difference.Difference[str, str],
        entries: Mapping[str, str],
    ) -> None:
        """Change the map to these entries, or raise MetadataError."""
        self._runner.update(changes, entries)

    def relay_log(self) -> None:
        """Copy HAProxy's new log lines, if it has nowhere to send them."""
        if self._log is config.Log.BUFFER:
            seen, self._log_lines = set(self._log_lines), self._runtime.log()
            new = [line for line in self._log_lines if line not in seen]
            for line in new[:_MAX_RELAYED_LINES]:
                LOG.warning('HAProxy: %s', line)
            if left_out := new[_MAX_RELAYED_LINES:]:
                LOG.warning('HAProxy has logged %d more lines', len(left_out))


def _listeners(options: settings.Settings) -> str:
    run_by = 'service' if options.proxy_is_service else 'agent'
    return json.dumps([run_by, config.listeners(options), options.prometheus])


def _has_listeners(options: settings.Settings) -> bool:
    """Tell whether HAProxy was last started on the sockets that these need."""
    return listens_on_tap(options.folder) and _has_content(
        options.folder / paths.LISTENERS, _listeners(options)
    )


def _has_content(path: pathlib.Path, content: str) -> bool:
    try:
        return path.read_bytes() == content.encode()
    except FileNotFoundError:
        return False


def _has_syslog() -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
        try:
            client.connect(config.SYSLOG_SOCKET)
        except OSError:
            return False
    return True
