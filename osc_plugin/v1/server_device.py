"""The ``openstack server device`` commands."""

import argparse
from collections.abc import Iterable, Sequence
import contextlib
import logging
from typing import Any

from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from osc_lib.command import command

from osc_plugin import resources
from osc_plugin.v1 import common
from outfitter import terminal

LOG = logging.getLogger(__name__)

_EFFECTS = {
    'at_power_on': (
        "The guest's udev rules change when the server is next started, or "
        'rebooted through the API.'
    ),
    'with_guest_tool': (
        'No udev rule can name this device, because it has no serial or MAC '
        'address of its own. Only outfitter-udev, in the guest, can.'
    ),
}


def _devices(compute: Any, server: str) -> list[resources.ServerDevice]:
    server_id = compute.find_server(server, ignore_missing=False).id
    with common.api_errors(compute, resources.ServerDevice.VERSION):
        return list(resources.ServerDevice.list(compute, server_id=server_id))


def _own_name(app: Any, device: resources.ServerDevice) -> str | None:
    """Return the name of a device's volume or port, if the user may see it."""
    cloud = app.client_manager.sdk_connection
    with contextlib.suppress(
        sdk_exceptions.ForbiddenException, sdk_exceptions.NotFoundException
    ):
        if device.source == 'volume':
            return str(cloud.block_storage.get_volume(device.id).name or '')
        if device.source == 'port':
            return str(cloud.network.get_port(device.id).name or '')
    return None


def _find(app: Any, server: str, text: str) -> resources.ServerDevice:
    devices = _devices(common.compute(app), server)
    matches = [
        device
        for device in devices
        if text in (device.id, device.name) or text.lower() == device.mac
    ] or [
        device
        for device in devices
        if text and (text == device.tag or text == _own_name(app, device))
    ]
    if len(matches) != 1:
        raise exceptions.CommandError(
            f'{len(matches) or "No"} devices of server '
            f'{terminal.printable(server)} have the ID, path, MAC address, '
            f'tag or name {text!r}. "openstack server device list" shows '
            f'their IDs.'
        )
    return matches[0]


def _set_tag(app: Any, args: argparse.Namespace, tag: str | None) -> None:
    compute, device = common.compute(app), _find(app, args.server, args.device)
    with common.api_errors(compute, resources.ServerDevice.VERSION):
        device.set_tag(compute, tag)
    if device.takes_effect in _EFFECTS:
        LOG.warning(_EFFECTS[device.takes_effect])


def _add_server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('server', metavar='<server>', help='Name or ID')


def _add_device(parser: argparse.ArgumentParser) -> None:
    _add_server(parser)
    parser.add_argument(
        'device',
        metavar='<device>',
        help=(
            "Its ID or present tag, its volume's or port's name, a disk's "
            "path such as /dev/vdb, or a NIC's MAC address"
        ),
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
        _set_tag(self.app, parsed_args, parsed_args.tag)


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
        _set_tag(self.app, parsed_args, None)
