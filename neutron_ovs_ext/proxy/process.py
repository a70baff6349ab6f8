"""Starting, finding and stopping the HAProxy process."""

from collections.abc import Mapping
import os
import pathlib

from neutron_lib.utils import file as file_utils
import psutil
import tenacity

from neutron_ovs_ext import errors
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import runtime
from neutron_ovs_ext.switch import kernel

_TAP_INDEX = 'tap.index'
_STOP_SECONDS = 5


def find_pid(pid_file: pathlib.Path, config_file: pathlib.Path) -> int | None:
    """Return the id in a pid file, if it is still that HAProxy's."""
    try:
        process = psutil.Process(int(pid_file.read_text().split()[0]))
        return process.pid if str(config_file) in process.cmdline() else None
    except (
        FileNotFoundError,
        IndexError,
        OverflowError,
        ValueError,
        psutil.Error,
    ):
        return None


def stop(pid_file: pathlib.Path, config_file: pathlib.Path) -> None:
    """Kill a proxy if it is running, and wait until it has exited."""
    pid = find_pid(pid_file, config_file)
    if pid is None:
        return
    kernel.run_as_root('kill', '-KILL', str(pid))
    until_gone = tenacity.Retrying(
        retry=tenacity.retry_if_result(bool),
        wait=tenacity.wait_fixed(0.01),
        stop=tenacity.stop_after_delay(_STOP_SECONDS),
    )
    try:
        until_gone(find_pid, pid_file, config_file)
    except tenacity.RetryError:
        raise errors.MetadataError(
            f'HAProxy (process {pid}) was killed, but has not exited.'
        ) from None


class Process:
    """The proxy of one folder. It outlives the agent that started it."""

    def __init__(self, folder: pathlib.Path) -> None:
        self._folder = folder
        self._paths = (folder / config.PID, folder / config.CONFIG)

    @property
    def pid(self) -> int | None:
        return find_pid(*self._paths)

    def is_tap_unchanged(self) -> bool:
        """Tell whether ``tap-meta`` is the one that the proxy started on.

        A listener is bound to an interface's index. If the interface is
        re-created, the listener receives nothing, even after a reload.
        """
        try:
            index = (self._folder / _TAP_INDEX).read_text()
        except FileNotFoundError:
            return False
        return index == str(kernel.tap_index())

    def start(self, files: Mapping[str, str]) -> None:
        """Start a proxy, which takes over from one that is running."""
        index = kernel.tap_index()
        if not (
            self.is_tap_unchanged() and runtime.Runtime(self._folder).answers()
        ):
            self.stop()
        for name, content in files.items():
            self._write(name, content)
        pid_file, config_file = map(str, self._paths)
        command = ['haproxy', '-f', config_file, '-p', pid_file]
        if pid := self.pid:
            # It inherits the listening sockets, so no connection is refused.
            socket = str(self._folder / config.SOCKET)
            command += ['-x', socket, '-sf', str(pid)]
        try:
            # HAProxy needs root to bind the port, and then drops it.
            kernel.run_as_root(*command)
        except errors.MetadataError as exc:
            raise errors.MetadataError(
                f'The metadata proxy cannot start. It needs HAProxy 2.6 or '
                f'later, and a port that is free. {exc}'
            ) from exc
        # Root's umask may have made the file unreadable to the agent.
        kernel.run_as_root('chown', '-h', str(os.geteuid()), pid_file)
        self._write(_TAP_INDEX, str(index))

    def stop(self) -> None:
        stop(*self._paths)

    def _write(self, name: str, content: str) -> None:
        path = str(self._folder / name)
        file_utils.replace_file(path, content, file_mode=0o600)
