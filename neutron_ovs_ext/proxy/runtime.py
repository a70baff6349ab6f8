"""A client for HAProxy's runtime socket."""

import pathlib
import socket

from neutron_ovs_ext import errors
from neutron_ovs_ext.proxy import config

_TIMEOUT = 5


class Unreachable(errors.MetadataError):
    """HAProxy is not running, or did not do as it was told."""


class Runtime:
    def __init__(self, folder: pathlib.Path) -> None:
        self._path = str(folder / config.SOCKET)

    def answers(self) -> bool:
        try:
            return bool(self._ask('show version'))
        except Unreachable:
            return False

    def entries(self) -> dict[str, str]:
        """Return the running proxy's map; an empty one if none is running."""
        try:
            listing = self._ask(f'show map {config.MAP}')
        except Unreachable:
            return {}
        rows = (line.split() for line in listing.splitlines())
        return {row[1]: row[2] for row in rows if len(row) == 3}

    def change(self, remove: list[str], add: dict[str, str]) -> None:
        """Change the map. Adding a key that it has would make a duplicate."""
        commands = [
            *(f'del map {config.MAP} {key}' for key in remove),
            *(f'add map {config.MAP} {key} {add[key]}' for key in add),
        ]
        # "show version" proves that the commands before it were all read.
        *answers, version = self._ask(
            ';'.join([*commands, 'show version'])
        ).split('\n', len(commands))
        if any(answers) or not version[:1].isdigit():
            raise Unreachable(f'HAProxy refused a change: {"".join(answers)}')

    def _ask(self, line: str) -> str:
        try:
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(_TIMEOUT)
                client.connect(self._path)
                client.sendall(f'{line}\n'.encode())
                with client.makefile(errors='replace') as reply:
                    return reply.read()
        except OSError as exc:
            raise Unreachable(f'HAProxy does not answer: {exc}') from exc
