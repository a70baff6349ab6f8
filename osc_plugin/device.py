"""The ``openstack server device`` commands."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from cliff import columns as cliff_columns
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from osc_lib.command import command

from guest_udev import install
from osc_plugin import resources


class _Cell(cliff_columns.FormattableColumn[str | None]):
    """Text that cannot break a table or command a terminal."""

    def human_readable(self) -> str:
        return ''.join(
            x if x.isprintable() else ascii(x)[1:-1] for x in self._value or ''
        )


def _compute(app: Any) -> Any:
    return app.client_manager.compute


def _devices(compute: Any, server: str) -> list[resources.ServerDevice]:
    server_id = compute.find_server(server, ignore_missing=False).id
    try:
        return list(resources.ServerDevice.list(compute, server_id=server_id))
    except sdk_exceptions.HttpException as exc:
        if exc.status_code == 406 or not resources.Versions.discover(compute):
            raise exceptions.CommandError(
                "This needs Outfitter API 1.1, which this cloud's compute API "
                'does not offer.'
            ) from exc
        raise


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
    try:
        found[0].set_tag(compute, tag)
    except (
        sdk_exceptions.BadRequestException,
        sdk_exceptions.ConflictException,
    ) as exc:
        raise exceptions.CommandError(exc.details) from exc


def _add_server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('server', metavar='<server>', help='Name or ID')


def _add_device(parser: argparse.ArgumentParser) -> None:
    _add_server(parser)
    parser.add_argument(
        'device',
        metavar='<device>',
        help="Its ID, a disk's path such as /dev/vdb, or a NIC's MAC address",
    )


class ListServerDevice(command.Lister):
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
        found = _devices(_compute(self.app), parsed_args.server)
        return list(columns), [
            [_Cell(getattr(x, name)) for name in columns.values()]
            for x in found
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
        _set_tag(_compute(self.app), parsed_args, parsed_args.tag)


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
        _set_tag(_compute(self.app), parsed_args, None)


class ShowDeviceCloudConfig(command.Command):
    """Print user data that installs outfitter-udev in a guest"""

    auth_required = False

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.app.stdout.write(install.cloud_config())
