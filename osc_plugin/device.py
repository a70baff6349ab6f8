"""The ``openstack server device`` commands."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from osc_lib import exceptions
from osc_lib.command import command

from guest_udev import install
from osc_plugin import common
from osc_plugin import resources


def _devices(compute: Any, server: str) -> list[resources.ServerDevice]:
    server_id = compute.find_server(server, ignore_missing=False).id
    with common.explained(compute, resources.ServerDevice.VERSION):
        return list(resources.ServerDevice.list(compute, server_id=server_id))


def _set_tag(compute: Any, args: argparse.Namespace, tag: str | None) -> None:
    found = [
        x
        for x in _devices(compute, args.server)
        if args.device in (x.id, x.name) or args.device.lower() == x.mac
    ]
    if len(found) != 1:
        raise exceptions.CommandError(
            f'{len(found) or "No"} devices of server {args.server} have the '
            f'ID, path or MAC address {args.device!r}. "openstack server '
            f'device list" shows their IDs.'
        )
    with common.explained(compute, resources.ServerDevice.VERSION):
        found[0].set_tag(compute, tag)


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
        found = _devices(common.compute(self.app), parsed_args.server)
        return list(columns), [
            [getattr(x, name) for name in columns.values()] for x in found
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


class ShowDeviceCloudConfig(command.Command):
    """Print user data that installs outfitter-udev in a guest"""

    auth_required = False

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.app.stdout.write(install.cloud_config())
