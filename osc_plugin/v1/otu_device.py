"""The ``openstack otu device`` commands."""

import argparse
from collections.abc import Iterable, Sequence
import logging
from typing import Any

from cliff import columns as cliff_columns
from osc_lib import exceptions
from osc_lib.command import command

from osc_plugin import resources
from osc_plugin.v1 import common
from outfitter import terminal

LOG = logging.getLogger(__name__)

_STATES = (
    'available',
    'in-use',
    'dirty',
    'cleaning',
    'quarantined',
    'retired',
)
_COLUMNS = {
    'Host': 'host',
    'Address': 'address',
    'Resource Class': 'resource_class',
    'State': 'state',
    'Since': 'since',
}
_LONG_COLUMNS = {
    'ID': 'id',
    'Present': 'is_present',
    'Serial': 'serial',
    'Server': 'instance_id',
    'Project': 'project_id',
    'Reason': 'reason',
}
# These come last, so that each older column keeps its place.
_LAST_COLUMNS = {'Erased': 'is_erased'}
_LAST_LONG_COLUMNS = {
    'Verified': 'is_verified',
    'Retired': 'is_retired',
    'Model': 'model',
    'Firmware': 'firmware',
    'Wear Percent': 'wear_percent',
}
_DEVICE_HELP = 'Its PCI address or its ID'
_SHOWN_FIELDS = (
    *('id', 'host', 'address', 'present', 'vendor_id', 'product_id', 'serial'),
    *('resource_class', 'provider_id', 'state', 'since', 'reason'),
    *('instance_id', 'project_id', 'erased', 'verified', 'retired'),
    *('retired_reason', 'model', 'firmware', 'wear_percent', 'reason_code'),
)


class _History(cliff_columns.FormattableColumn[list[dict[str, Any]]]):
    def human_readable(self) -> str:
        return '\n'.join(
            terminal.printable(_line(event)) for event in self._value
        )


def _line(event: dict[str, Any]) -> str:
    words = [event['time'], event['state'], event['reason']]
    if event['state'] == 'in-use' and event['instance_id']:
        words.append(f'by server {event["instance_id"]}')
    if event.get('retired') and event['state'] != 'retired':
        words.append('(retired)')
    if event['clean'] and (erased := event.get('erased')) is not None:
        words.append('(erased)' if erased else '(NOT erased)')
    if event['user_id']:
        words.append(f'(user {event["user_id"]})')
    return ' '.join(filter(None, words))


def _cell(value: Any) -> Any:
    return value if isinstance(value, int) else common.Cell(value)


def _reason(device: resources.OtuDevice) -> str:
    return terminal.printable(device.reason or '')


def _warn_unless_erased(device: resources.OtuDevice) -> None:
    """Say what the next server may find on a device that was released."""
    if device.is_erased is None:
        LOG.warning(
            'Device %s was released without an erase. This cloud does not say '
            'whether it was erased earlier.',
            device.address,
        )
    elif not device.is_erased:
        LOG.warning(
            'Device %s was released, and is NOT erased. The next server gets '
            'any data that is on it.',
            device.address,
        )


def _retirement_outlook(device: resources.OtuDevice) -> str:
    """Say what has become of the data on a device that was just retired."""
    if device.is_erased and device.is_verified:
        return 'It is erased and verified.'
    if device.is_erased:
        # The reason tells if a server's own firmware carried out the erase.
        return f'It is erased, but NOT verified. {_reason(device)}'
    if not device.is_present:
        return 'It is NOT erased, and its host no longer has it.'
    next_step = {
        'in-use': 'It will be cleaned when its server no longer has it.',
        'dirty': 'It is waiting for the cleaner.',
        'cleaning': 'It is being cleaned.',
    }.get(device.state, 'To have it erased, run "otu device clean".')
    return (
        f'It is NOT erased, and must not leave the building until "otu device '
        f'show" says that it is. {next_step}'
    )


class _DeviceCommand(command.Command):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument('host', metavar='<host>', help='The compute host')
        self._add_device_argument(parser)
        return parser

    def _add_device_argument(self, parser: Any) -> None:
        parser.add_argument('device', metavar='<device>', help=_DEVICE_HELP)

    def _call_device(
        self,
        parsed_args: argparse.Namespace,
        action: str,
        *args: str,
        version: str = resources.OtuDevice.VERSION,
    ) -> Any:
        compute = common.compute(self.app)
        device = resources.OtuDevice(
            host=parsed_args.host, id=parsed_args.device
        )
        with common.api_errors(compute, version):
            return getattr(device, action)(compute, *args)


class _ActionCommand(_DeviceCommand):
    """Acts on one device, or on all of a host's new ones."""

    def _add_device_argument(self, parser: Any) -> None:
        parser.add_argument(
            'device', metavar='<device>', nargs='?', help=_DEVICE_HELP
        )
        parser.add_argument(
            '--new',
            action='store_true',
            help=(
                "In place of <device>, all of the host's devices that are "
                'quarantined as new. "otu device list --new" shows them'
            ),
        )

    def _act(
        self, parsed_args: argparse.Namespace, action: str, *args: str
    ) -> None:
        if parsed_args.new == (parsed_args.device is not None):
            raise exceptions.CommandError('Give either a device or --new.')
        if not parsed_args.new:
            self._report(self._call_device(parsed_args, action, *args))
            return
        compute = common.compute(self.app)
        act_on_new = getattr(resources.OtuDevice, f'{action}_new')
        with common.api_errors(compute, resources.OtuDevice.NEW_VERSION):
            devices = act_on_new(compute, parsed_args.host, *args)
        if not devices:
            LOG.warning('Host %s has no new device.', parsed_args.host)
        for device in devices:
            print(device.address, device.state, file=self.app.stdout)
            if not device.is_new:
                self._report(device)
        if refused := [device.address for device in devices if device.is_new]:
            raise exceptions.CommandError(
                f'Still quarantined: {", ".join(refused)}. Such a device may '
                f'have been used, or is allocated. See "otu device show", and '
                f'name it in place of --new.'
            )

    def _report(self, device: resources.OtuDevice) -> None:
        """Tell the user what to know of a device that was acted on."""


class ListOtuDevice(common.Lister):
    """List the one-time-use devices of every compute host"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--host', metavar='<host>', help='Only those of this host'
        )
        parser.add_argument(
            '--state', choices=_STATES, help='Only those in this state'
        )
        parser.add_argument(
            '--new',
            action='store_true',
            help='Only those that are quarantined as new',
        )
        parser.add_argument(
            '--long', action='store_true', help='List more fields'
        )
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        compute = common.compute(self.app)
        version = resources.OtuDevice.version_to_survey(
            parsed_args.state, parsed_args.new
        )
        with common.api_errors(compute, version):
            devices, silent_hosts = resources.OtuDevice.survey(
                compute, parsed_args.host, parsed_args.state, parsed_args.new
            )
        unsupported = [
            host
            for host, status in silent_hosts.items()
            if status == 'unsupported'
        ]
        if unsupported:
            LOG.warning(
                'Not listed, because they do not run outfitter-nova-compute: '
                '%s',
                ', '.join(unsupported),
            )
        if 'unknown' in silent_hosts.values():
            LOG.warning(
                'The list is not complete. A host is "unknown" if its cell '
                'cannot be reached, or it cannot read its devices. The log of '
                "Nova's API has the cause."
            )
        if absent := [device for device in devices if not device.is_present]:
            LOG.warning(
                'No longer on their hosts: %s',
                ', '.join(
                    f'{device.host} {device.address}' for device in absent
                ),
            )
        devices += [
            resources.OtuDevice(host=host, state=status)
            for host, status in silent_hosts.items()
            if host not in unsupported
        ]
        columns = _COLUMNS | _LAST_COLUMNS
        if parsed_args.long:
            columns = (
                _COLUMNS | _LONG_COLUMNS | _LAST_COLUMNS | _LAST_LONG_COLUMNS
            )
        return list(columns), [
            [getattr(device, name) for name in columns.values()]
            for device in devices
        ]


class ShowOtuDevice(_DeviceCommand, command.ShowOne):
    """Show a one-time-use device and its history"""

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Any]]:
        device = self._call_device(parsed_args, 'fetch')
        if device.is_history_truncated:
            LOG.warning(
                'The history has only the last %d events. "openstack otu '
                'device history" lists the earlier uses too.',
                len(device.history),
            )
        values = device.to_dict(original_names=True)
        return [*_SHOWN_FIELDS, 'history'], [
            *(_cell(values[field]) for field in _SHOWN_FIELDS),
            _History(device.history),
        ]


class CleanOtuDevice(_ActionCommand):
    """Have a one-time-use device erased, even one that was never used"""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self._act(parsed_args, 'clean')

    def _report(self, device: resources.OtuDevice) -> None:
        if device.is_retired:
            LOG.warning(
                'Device %s stays retired after its clean. Only "otu device '
                'release" brings it back.',
                device.address,
            )


class ReleaseOtuDevice(_ActionCommand):
    """Make a one-time-use device available without cleaning it"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--reason',
            metavar='<reason>',
            required=True,
            help="Why it is safe, for the device's history",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self._act(parsed_args, 'release', parsed_args.reason)

    def _report(self, device: resources.OtuDevice) -> None:
        _warn_unless_erased(device)
        if device.state != 'available':
            LOG.warning(
                'Device %s is %s, and not available. %s',
                device.address,
                device.state,
                _reason(device),
            )


class RetireOtuDevice(_DeviceCommand):
    """Keep a one-time-use device out of use until it is released"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--reason',
            metavar='<reason>',
            required=True,
            help="Why it is retired, for the device's history",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        device = self._call_device(
            parsed_args,
            'retire',
            parsed_args.reason,
            version=resources.OtuDevice.RETIRE_VERSION,
        )
        print(
            f'Device {device.address} is retired.',
            _retirement_outlook(device),
            file=self.app.stdout,
        )
