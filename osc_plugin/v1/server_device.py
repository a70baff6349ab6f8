"""The ``openstack server device`` commands."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from osc_lib import exceptions
from osc_lib.command import command

from osc_plugin import resources
from osc_plugin.v1 import common
from outfitter import terminal


def _devices(compute: Any, server: str) -> list[resources.ServerDevice]:
    server_id = compute.find_server(server, ignore_missing=False).id
    with common.api_errors(compute, resources.ServerDevice.VERSION):
        return list(resources.ServerDevice.list(compute, server_id=server_id))


def _set_tag(compute: Any, args: argparse.Namespace, tag: str | None) -> None:
    matches = [
        device
        for device in _devices(compute, args.server)
        if args.device in (device.id, device.name)
        or args.device.lower() == device.mac
    ]
    if len(matches) != 1:
        raise exceptions.CommandError(
            f'{len(matches) or "No"} devices of server '
            f'{terminal.printable(args.server)} have the ID, path or MAC '
            f'address {args.device!r}. "openstack server device list" shows '
            f'their IDs.'
        )
    with common.api_errors(compute, resources.ServerDevice.VERSION):
        matches[0].set_tag(compute, tag)


def _add_server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('server', metavar='<server>', help='Name or ID')


def _add_device(parser: argparse.ArgumentParser) -> None:
    _add_server(parser)
    parser.add_argument(
        'device',
        metavar='<device>',
        help="Its ID, a disk's path such as /dev/vdb, or a NIC's MAC address",
    )


class ListServerDevice(common.Lister):
    """List a server's NICs and disks, with their tags"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_server(parser)
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        columns = {
            'ID': 'id',
            'Type': 'type',
            'Source': 'source',
            'Tag': 'tag',
            'Name': 'name',
            'MAC': 'mac',
            'Bus': 'bus',
            'Address': 'address',
            'Controller': 'controller',
            'Unit': 'unit',
        }
        devices = _devices(common.compute(self.app), parsed_args.server)
        return list(columns), [
            [getattr(device, name) for name in columns.values()]
            for device in devices
        ]


class SetServerDevice(command.Command):
    """Set or change the tag of a server's NIC or disk"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_device(parser)
        parser.add_argument(
            '--tag', metavar='<tag>', required=True, help='The new tag'
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        _set_tag(common.compute(self.app), parsed_args, parsed_args.tag)


class UnsetServerDevice(command.Command):
    """Remove the tag of a server's NIC or disk"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_device(parser)
        parser.add_argument(
            '--tag', action='store_true', required=True, help='Remove the tag'
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        _set_tag(common.compute(self.app), parsed_args, None)
