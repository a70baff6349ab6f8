"""Starting, finding and stopping the HAProxy process."""

from collections.abc import Mapping
import pathlib

from neutron_lib.utils import file as file_utils
import psutil

from neutron_ovs_ext import errors
from neutron_ovs_ext import kernel
from neutron_ovs_ext.proxy import config


def running(pid_file: pathlib.Path, config_file: pathlib.Path) -> int | None:
    """Return the id in a pid file, if it is still that HAProxy's."""
    try:
        process = psutil.Process(int(pid_file.read_text().split()[0]))
        return process.pid if str(config_file) in process.cmdline() else None
    except (FileNotFoundError, IndexError, ValueError, psutil.Error):
        return None


def stop(pid_file: pathlib.Path, config_file: pathlib.Path) -> None:
    if pid := running(pid_file, config_file):
        kernel.run_as_root('kill', '-KILL', str(pid))


class Process:
    """The proxy of one folder. It outlives the agent that started it."""

    def __init__(self, folder: pathlib.Path) -> None:
        self._folder = folder
        self._paths = (folder / config.PID, folder / config.CONFIG)

    @property
    def pid(self) -> int | None:
        return running(*self._paths)

    def start(self, files: Mapping[str, str]) -> None:
        """Start a proxy, which takes over from one that is running."""
        for name, content in files.items():
            file_utils.replace_file(
                str(self._folder / name), content, file_mode=0o600
            )
        pid_file, config_file = map(str, self._paths)
        command = ['haproxy', '-f', config_file, '-p', pid_file]
        if pid := self.pid:
            # It inherits the listening sockets, so no connection is refused.
            socket = str(self._folder / config.SOCKET)
            command += ['-x', socket, '-sf', str(pid)]
        try:
            # Root is for binding the port. HAProxy then gives it up.
            kernel.run_as_root(*command)
        except errors.MetadataError as exc:
            raise errors.MetadataError(
                f'The metadata proxy cannot start. It needs HAProxy 2.6 or '
                f'later, and a port that is free. {exc}'
            ) from exc

    def stop(self) -> None:
        stop(*self._paths)
