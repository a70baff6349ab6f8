"""The ``outfitter-udev`` command.

udev runs it for every device, so what only some commands need is imported by
those.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
import json
import os
import pathlib
import sys

from guest_udev import document
from guest_udev import errors
from guest_udev import matching
from guest_udev import names
from guest_udev import state
from guest_udev import sysfs
from guest_udev import udev

ROOT = pathlib.Path('/')
_INSTALL_SECONDS = 5


def _say(message: str) -> None:
    print(f'outfitter-udev: {message}', file=sys.stderr, flush=True)


def _print(text: str) -> None:
    sys.stdout.buffer.write(f'{text}\n'.encode())


def _need_root() -> None:
    if os.geteuid():
        raise errors.Error('This needs root.')


def _matches() -> tuple[str, list[matching.Match]]:
    saved = state.State(ROOT).current.read()
    if saved is None:
        raise errors.Error(
            'No document has been read yet. Run "outfitter-udev refresh".'
        )
    machine = sysfs.Sysfs(ROOT).machine()
    return saved.document.origin, matching.resolve(saved.document, machine)


def _name(match: matching.Match) -> str | None:
    if match.device is None:
        return None
    if match.type == document.NIC:
        return names.alternative(match.tag)
    return f'/dev/{udev.link(match.tag)}'


def _list(arguments: argparse.Namespace) -> int:
    origin, matches = _matches()
    if arguments.json:
        tags = [
            {
                'tag': x.tag,
                'type': x.type,
                'device': x.device and x.device.name,
                'name': _name(x),
                'problem': x.problem or None,
            }
            for x in matches
        ]
        _print(json.dumps({'origin': origin, 'tags': tags}, indent=2))
        return 0
    rows = [('TAG', 'TYPE', 'DEVICE', 'NAME')] + [
        (
            names.link(x.tag),
            x.type,
            x.device.name if x.device else '-',
            _name(x) or f'none: {x.problem}',
        )
        for x in matches
    ]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        _print('  '.join(map(str.ljust, row, widths)).rstrip())
    _print(f'From {origin}.')
    return 0


def _properties(arguments: argparse.Namespace) -> int:
    path = ROOT / 'sys' / arguments.devpath.lstrip('/')
    for key, value in udev.properties(_matches()[1]).get(path, {}).items():
        _print(f'{key}={value}')
    return 0


def _refresh(arguments: argparse.Namespace) -> int:
    from guest_udev import refresh

    _need_root()
    refresher = refresh.Refresher(ROOT, _say)
    if arguments.follow:
        refresher.follow()
        return 0
    return 0 if refresher.once() else 1


def _install(arguments: argparse.Namespace) -> int:
    from guest_udev import install
    from guest_udev import refresh

    if arguments.root:
        if not (arguments.root / 'etc').is_dir():
            raise errors.Error(
                f'{arguments.root} is not a root file system: it has no etc.'
            )
        install.write(arguments.root)
        return 0
    _need_root()
    install.write(ROOT)
    install.reload()
    try:
        # cloud-init's next steps may need the links. If it had no drive to
        # read, it has just had an answer from the service.
        refresher = refresh.Refresher(ROOT, _say)
        if not refresher.offline() and refresher.is_guest():
            refresher.online(_INSTALL_SECONDS)
    finally:
        install.start()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='outfitter-udev',
        description="Name an OpenStack guest's NICs and disks by their tags.",
    )
    commands = parser.add_subparsers(required=True, metavar='COMMAND')

    command = commands.add_parser('list', help="show each tag's device")
    command.add_argument('--json', action='store_true', help='print JSON')
    command.set_defaults(run=_list)

    command = commands.add_parser(
        'refresh', help='read the tags again, and correct the names'
    )
    command.add_argument(
        '--follow',
        action='store_true',
        help='go on for half a minute, or five while there is no answer',
    )
    command.set_defaults(run=_refresh)

    command = commands.add_parser(
        'install', help='install the program, its udev rule and its unit'
    )
    command.add_argument(
        '--root', type=pathlib.Path, help="an image's root file system"
    )
    command.set_defaults(run=_install)

    command = commands.add_parser(
        'properties', help="print a device's properties, for the udev rule"
    )
    command.add_argument('devpath', help='its path under /sys')
    command.set_defaults(run=_properties)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        status: int = arguments.run(arguments)
    except (errors.Error, OSError) as exc:
        _say(str(exc))
        return 1
    return status
