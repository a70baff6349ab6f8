"""HAProxy as a daemon that the agent starts, and that outlives the agent."""

from collections.abc import Mapping
import contextlib
import os
import pathlib
import tempfile

import psutil

from neutron_ovs_ext import errors
from neutron_ovs_ext import settings
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import processes
from neutron_ovs_ext.proxy import runner
from neutron_ovs_ext.proxy import runtime
from neutron_ovs_ext.proxy import version
from neutron_ovs_ext.switch import kernel


def check(options: settings.Settings, pem_files: Mapping[str, str]) -> None:
    """Refuse an HAProxy, or a configuration, that could never start."""
    try:
        banner = kernel.run_as_root('haproxy', '-v')
    except errors.MetadataError as exc:
        raise errors.MetadataError(f'{version.NEEDED}. {exc}') from exc
    version.check(banner)
    with tempfile.TemporaryDirectory(dir=options.folder) as trial_name:
        trial = pathlib.Path(trial_name)
        # Two addresses bring every part of the configuration into use.
        text = config.render(
            options, ['192.0.2.1', '192.0.2.2'], config.Log.BUFFER, trial
        )
        files = {paths.DAEMON_CONFIG: text, paths.MAP: '', **pem_files}
        for name, content in files.items():
            runner.write(trial / name, content)
        try:
            kernel.run_as_root(
                'haproxy', '-c', '-f', f'{trial}/{paths.DAEMON_CONFIG}'
            )
        except errors.MetadataError as exc:
            raise errors.MetadataError(
                f"HAProxy does not accept the agent's settings. {exc}"
            ) from exc


def stop(config_file: pathlib.Path) -> None:
    processes.stop(config_file, _kill)


def _kill(pid: int) -> None:
    # It may have exited by itself. The caller sees whether it is gone.
    with contextlib.suppress(errors.MetadataError):
        kernel.run_as_root('kill', '-KILL', str(pid))


class Daemon(runner.Runner):
    def __init__(self, folder: pathlib.Path) -> None:
        super().__init__(folder)
        self._config_file = folder / paths.DAEMON_CONFIG
        self._pid_file = folder / paths.PID

    def is_running(self) -> bool:
        return self._pid() is not None

    def start(self, text: str, entries: Mapping[str, str]) -> None:
        command = ['-f', str(self._config_file), '-p', str(self._pid_file)]
        pid = self._pid()
        if pid and self._runtime.answers():
            # It inherits the listening sockets, so no connection is refused.
            socket = str(self._folder / paths.RUNTIME_SOCKET)
            command += ['-x', socket, '-sf', str(pid)]
        else:
            self.stop()
        # Changes through the runtime socket never reach the file.
        self._write_map(entries)
        runner.write(self._config_file, text)
        try:
            # HAProxy needs root to bind to tap-meta, and then drops it.
            kernel.run_as_root('haproxy', *command)
        except errors.MetadataError as exc:
            raise runner.CannotStart(str(exc)) from exc
        # Root's umask may have made the file unreadable to the agent.
        kernel.run_as_root(
            'chown', '-h', str(os.geteuid()), str(self._pid_file)
        )

    def stop(self) -> None:
        stop(self._config_file)

    def update(
        self,
        changes: difference.Difference[str, str],
        entries: Mapping[str, str],
    ) -> None:
        try:
            self._runtime.apply(changes)
        except runtime.Unreachable:
            if processes.find(self._config_file):
                raise

    def _pid(self) -> int | None:
        """Return the id in the pid file, if it is still HAProxy's."""
        try:
            pid = int(self._pid_file.read_text().split()[0])
            command = psutil.Process(pid).cmdline()
        except (OSError, IndexError, OverflowError, ValueError, psutil.Error):
            return None
        return pid if processes.runs(command, self._config_file) else None
