"""What the two ways of running HAProxy have in common."""

import abc
from collections.abc import Mapping
import pathlib

from neutron_lib.utils import file as file_utils

from neutron_ovs_ext import errors
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import runtime


class CannotStart(errors.MetadataError):
    """HAProxy was started, and has exited with an error."""


class Runner(abc.ABC):
    def __init__(self, folder: pathlib.Path) -> None:
        self._folder = folder
        self._runtime = runtime.Runtime(folder)

    @abc.abstractmethod
    def is_running(self) -> bool: ...

    @abc.abstractmethod
    def start(self, text: str, entries: Mapping[str, str]) -> None:
        """Start HAProxy with this configuration and map.

        It takes over the sockets of one that is running.
        """

    @abc.abstractmethod
    def stop(self) -> None:
        """Return once no HAProxy runs, and none will start by itself."""

    @abc.abstractmethod
    def update(
        self,
        changes: difference.Difference[str, str],
        entries: Mapping[str, str],
    ) -> None:
        """Change the map, so that it has these entries.

        :raises runtime.Unreachable: if HAProxy may be running with another map
        """

    def _write_map(self, entries: Mapping[str, str]) -> None:
        write(self._folder / paths.MAP, map_rows(entries))


def map_rows(entries: Mapping[str, str]) -> str:
    return ''.join(f'{key} {value}\n' for key, value in entries.items())


def write(path: pathlib.Path, content: str) -> None:
    """Replace a file with one that only the agent can read."""
    try:
        file_utils.replace_file(str(path), content, file_mode=0o600)
    except OSError as exc:
        raise errors.MetadataError(f'Cannot write {path}: {exc}') from exc
