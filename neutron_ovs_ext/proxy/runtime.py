"""A client for HAProxy's runtime socket."""

import pathlib
import re
import socket

from neutron_ovs_ext import errors
from neutron_ovs_ext.proxy import config

_TIMEOUT = 5
_SIGNATURE = re.compile('[0-9a-f]{64}')


class Unreachable(errors.MetadataError):
    """HAProxy is not running, or has refused a command."""


class Runtime:
    def __init__(self, folder: pathlib.Path) -> None:
        self._path = str(folder / config.SOCKET)

    def answers(self) -> bool:
        try:
            return bool(self._ask('show version'))
        except Unreachable:
            return False

    def entries(self) -> dict[str, str]:
        """Return the running proxy's map; an empty one if none is running.

        HAProxy can hold a key twice. Its values are then joined by a space,
        so that the entry equals no valid one.
        """
        try:
            listing = self._ask(f'show map {config.MAP}')
        except Unreachable:
            return {}
        entries: dict[str, str] = {}
        for key, value in re.findall(r'(?m)^0x\w+ (\S+) (.*)$', listing):
            entries[key] = (
                f'{entries[key]} {value}' if key in entries else value
            )
        return entries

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
            # The answer is logged, and may quote the command.
            refusal = _SIGNATURE.sub('***', ''.join(answers))
            raise Unreachable(f'HAProxy refused a change: {refusal}')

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
