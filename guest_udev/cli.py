"""The ``outfitter-udev`` command.

udev runs the command for every device, so it has to start quickly. The modules
that only some subcommands need are therefore imported by those subcommands.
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
from guest_udev import settings
from guest_udev import state
from guest_udev import sysfs
from guest_udev import udev

ROOT = pathlib.Path('/')
_INSTALL_SECONDS = 5


def _report(message: str) -> None:
    print(f'outfitter-udev: {message}', file=sys.stderr, flush=True)


def _print(text: str) -> None:
    sys.stdout.buffer.write(f'{text}\n'.encode())


def _require_root() -> None:
    if os.geteuid():
        raise errors.Error('This command must be run as root.')


def _current_matches() -> tuple[document.Origin, list[matching.Match]]:
    saved = state.State(ROOT).current.read()
    if saved is None:
        raise errors.Error(
            'No document has been read yet. Run "outfitter-udev refresh".'
        )
    machine = sysfs.Sysfs(ROOT).machine()
    return saved.document.origin, matching.resolve(saved.document, machine)


def _name_in_guest(match: matching.Match) -> str | None:
    if match.device is None:
        return None
    if match.type == document.NIC:
        return names.alternative(match.tag)
    return f'/dev/{udev.link(match.tag)}'


def _list(arguments: argparse.Namespace) -> int:
    origin, matches = _current_matches()
    if arguments.json:
        tags = [
            {
                'tag': match.tag,
                'type': match.type,
                'device': match.device and match.device.name,
                'name': _name_in_guest(match),
                'problem': match.problem or None,
            }
            for match in matches
        ]
        output = {'origin': origin.description, 'tags': tags}
        _print(json.dumps(output, indent=2))
        return 0
    rows = [('TAG', 'TYPE', 'DEVICE', 'NAME')] + [
        (
            names.link(match.tag),
            match.type,
            match.device.name if match.device else '-',
            _name_in_guest(match) or f'none: {match.problem}',
        )
        for match in matches
    ]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        _print('  '.join(map(str.ljust, row, widths)).rstrip())
    _print(f'From {origin.description}.')
    return 0


def _properties(arguments: argparse.Namespace) -> int:
    path = ROOT / 'sys' / arguments.devpath.lstrip('/')
    _, matches = _current_matches()
    azimuth = settings.Setting.AZIMUTH_NAMES.is_on(ROOT)
    for key, value in udev.properties(matches, azimuth).get(path, {}).items():
        _print(f'{key}={value}')
    return 0


def _refresh(arguments: argparse.Namespace) -> int:
    from guest_udev import refresh

    _require_root()
    refresher = refresh.Refresher(ROOT, _report)
    if arguments.follow:
        refresher.follow()
        return 0
    step = refresher.at_shutdown if arguments.shutdown else refresher.once
    return 0 if step() else 1


def _install(arguments: argparse.Namespace) -> int:
    from guest_udev import image_paths
    from guest_udev import install
    from guest_udev import refresh

    if arguments.root:
        if not image_paths.resolve(arguments.root, 'etc').is_dir():
            raise errors.Error(
                f'{arguments.root} is not a root file system: it has no etc.'
            )
        install.write(arguments.root, arguments.settings)
        return 0
    _require_root()
    install.write(ROOT, arguments.settings)
    install.reload()
    try:
        # cloud-init's next modules may need the links. Without a config drive
        # it has just read the metadata service, so that is likely to answer.
        refresher = refresh.Refresher(ROOT, _report)
        saved = refresher.use_local_document()
        if not saved and refresher.is_openstack_guest():
            refresher.use_metadata_service(_INSTALL_SECONDS)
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
    mode = command.add_mutually_exclusive_group()
    mode.add_argument(
        '--shutdown',
        action='store_true',
        help='only update the copy for the next boot',
    )
    mode.add_argument(
        '--follow',
        action='store_true',
        help='keep asking for 30 s, or for 5 min while there is no answer',
    )
    command.set_defaults(run=_refresh)

    command = commands.add_parser(
        'install', help='install the program, its udev rule and its units'
    )
    command.add_argument(
        '--root', type=pathlib.Path, help="an image's root file system"
    )
    settings.add_options(command)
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
        _report(str(exc))
        return 1
    return status
