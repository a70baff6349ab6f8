"""The ``openstack otu device`` commands."""

import argparse
from collections.abc import Iterable, Sequence
import logging
from typing import Any

from cliff import columns as cliff_columns
from osc_lib.command import command

from osc_plugin import common
from osc_plugin import resources

LOG = logging.getLogger(__name__)

_STATES = ('available', 'in-use', 'dirty', 'cleaning', 'quarantined')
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
_SHOWN = (
    *('id', 'host', 'address', 'present', 'vendor_id', 'product_id', 'serial'),
    *('resource_class', 'provider_id', 'state', 'since', 'reason'),
    *('instance_id', 'project_id'),
)


class _History(cliff_columns.FormattableColumn[list[dict[str, Any]]]):
    def human_readable(self) -> str:
        return '\n'.join(common.printable(_line(x)) for x in self._value)


def _line(event: dict[str, Any]) -> str:
    words = [event['time'], event['state'], event['reason']]
    if event['state'] == 'in-use' and event['instance_id']:
        words.append(f'by server {event["instance_id"]}')
    if event['user_id']:
        words.append(f'(user {event["user_id"]})')
    return ' '.join(filter(None, words))


def _cell(value: Any) -> Any:
    return value if isinstance(value, bool) else common.Cell(value)


class _DeviceCommand(command.Command):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument('host', metavar='<host>', help='The compute host')
        parser.add_argument(
            'device', metavar='<device>', help='Its PCI address or its ID'
        )
        return parser

    def _ask(
        self, parsed_args: argparse.Namespace, action: str, *args: str
    ) -> Any:
        compute = common.compute(self.app)
        device = resources.OtuDevice(
            host=parsed_args.host, id=parsed_args.device
        )
        with common.explained(compute, resources.OtuDevice.VERSION):
            return getattr(device, action)(compute, *args)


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
            '--long', action='store_true', help='List more fields'
        )
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        compute = common.compute(self.app)
        with common.explained(compute, resources.OtuDevice.VERSION):
            devices, silent = resources.OtuDevice.survey(
                compute, host=parsed_args.host, state=parsed_args.state
            )
        if stock := [x for x, y in silent.items() if y == 'unsupported']:
            LOG.warning(
                'Not listed, because they do not run outfitter-nova-compute: '
                '%s',
                ', '.join(stock),
            )
        if absent := [x for x in devices if not x.is_present]:
            LOG.warning(
                'No longer on their hosts: %s',
                ', '.join(f'{x.host} {x.address}' for x in absent),
            )
        devices += [
            resources.OtuDevice(host=host, state=status)
            for host, status in silent.items()
            if host not in stock
        ]
        columns = _COLUMNS | (_LONG_COLUMNS if parsed_args.long else {})
        return list(columns), [
            [getattr(x, name) for name in columns.values()] for x in devices
        ]


class ShowOtuDevice(_DeviceCommand, command.ShowOne):
    """Show a one-time-use device and its history"""

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Any]]:
        device = self._ask(parsed_args, 'fetch')
        values = device.to_dict(original_names=True)
        return [*_SHOWN, 'history'], [
            *(_cell(values[x]) for x in _SHOWN),
            _History(device.history),
        ]


class CleanOtuDevice(_DeviceCommand):
    """Have a one-time-use device erased, even one that was never used"""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self._ask(parsed_args, 'clean')


class ReleaseOtuDevice(_DeviceCommand):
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
        self._ask(parsed_args, 'release', parsed_args.reason)
