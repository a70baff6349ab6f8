"""A client for HAProxy's runtime socket."""

import pathlib
import re

from neutron_ovs_ext import errors
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import unix_socket

_TIMEOUT = 5
# A line has to fit in one of HAProxy's buffers, which hold 16 kB.
_MAX_LINE = 12_000
_SIGNATURE = re.compile('[0-9a-f]{64}')


class Unreachable(errors.MetadataError):
    """HAProxy is not running, or has refused a command."""


class Runtime:
    def __init__(self, folder: pathlib.Path) -> None:
        self._path = folder / paths.RUNTIME_SOCKET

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
            listing = self._ask(f'show map {paths.MAP}')
        except Unreachable:
            return {}
        entries: dict[str, str] = {}
        for key, value in re.findall(r'(?m)^0x\w+ (\S+) (.*)$', listing):
            entries[key] = (
                f'{entries[key]} {value}' if key in entries else value
            )
        return entries

    def pid(self) -> int | None:
        """Return the process id of the HAProxy that answers, if one does."""
        return self._info('Pid')

    def connections(self) -> int:
        return self._info('CurrConns') or 0

    def log(self) -> list[str]:
        """Return the latest lines, if the log goes to HAProxy's buffer."""
        return self._ask('show events log').strip().splitlines()

    def apply(self, changes: difference.Difference[str, str]) -> None:
        """Change the map. Adding a key that it has would make a duplicate."""
        commands = [
            *(f'del map {paths.MAP} {key}' for key in changes.stray),
            *(
                f'set map {paths.MAP} {key} {value}'
                for key, value in changes.wrong.items()
            ),
            *(
                f'add map {paths.MAP} {key} {value}'
                for key, value in changes.missing.items()
            ),
        ]
        if commands:
            per_line = _MAX_LINE // (max(map(len, commands)) + 1)
            for start in range(0, len(commands), per_line):
                self._run(commands[start : start + per_line])

    def _run(self, commands: list[str]) -> None:
        # "show version" proves that the commands before it were all read.
        *answers, version = self._ask(
            ';'.join([*commands, 'show version'])
        ).split('\n', len(commands))
        if any(answers) or not version[:1].isdigit():
            # The answer is logged, and may quote the command.
            refusal = _SIGNATURE.sub('***', ''.join(answers))
            raise Unreachable(f'HAProxy refused a change: {refusal}')

    def _info(self, name: str) -> int | None:
        try:
            found = re.search(rf'(?m)^{name}: (\d+)$', self._ask('show info'))
        except Unreachable:
            return None
        return int(found[1]) if found else None

    def _ask(self, line: str) -> str:
        try:
            return unix_socket.ask(self._path, line, _TIMEOUT)
        except OSError as exc:
            raise Unreachable(f'HAProxy does not answer: {exc}') from exc
