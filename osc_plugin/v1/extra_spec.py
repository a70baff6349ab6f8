"""The ``openstack extra spec`` commands."""

import argparse
from collections.abc import Iterable, Sequence
import textwrap
from typing import Any

from cliff import columns
from osc_lib.cli import format_columns
from osc_lib.command import command

from osc_plugin import extra_specs
from osc_plugin.v1 import common
from outfitter import terminal

_WIDTH = 72


class _Prose(columns.FormattableColumn[str]):
    def human_readable(self) -> str:
        return '\n'.join(
            textwrap.fill(terminal.printable(line), _WIDTH)
            for line in self._value.splitlines()
        )


class ListExtraSpec(common.Lister):
    """List the extra specs that a flavor can have"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--prefix',
            metavar='<prefix>',
            default='',
            help='Only the names with this prefix, such as hw: or quota:disk',
        )
        parser.add_argument(
            '--long', action='store_true', help='List more fields'
        )
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        compute = common.compute(self.app)
        with common.api_errors(compute, extra_specs.VERSION):
            specs = list(extra_specs.ExtraSpec.list(compute))
        headings = ['Name', 'Value', 'Status']
        if parsed_args.long:
            headings += ['Drivers', 'Source', 'Description']
        rows = [
            (
                spec.name,
                spec.value['description'],
                spec.status,
                format_columns.ListColumn(spec.drivers),
                spec.source,
                _Prose(spec.description),
            )[: len(headings)]
            for spec in specs
            if any(
                name.startswith(parsed_args.prefix)
                for name in (spec.name, spec.name.replace('{group}', ''))
            )
        ]
        return headings, rows


class ShowExtraSpec(command.ShowOne):
    """Show what an extra spec means, and the values that it takes"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'key', metavar='<key>', help='Such as hw:cpu_policy'
        )
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Any]]:
        compute = common.compute(self.app)
        with common.api_errors(compute, extra_specs.VERSION):
            spec = extra_specs.ExtraSpec.of(compute, parsed_args.key)
        parameters = (
            f'{{{parameter["name"]}}}: '
            f'{parameter["description"] or parameter["pattern"]}'
            for parameter in spec.parameters
        )
        shown = {
            'name': spec.name,
            'description': _Prose(spec.description),
            'parameters': _Prose('\n'.join(parameters)),
            'value': _Prose(spec.value['description']),
            'status': spec.status,
            'replacement': spec.replacement,
            'drivers': format_columns.ListColumn(spec.drivers),
            'requires': format_columns.ListColumn(spec.requires),
            'source': spec.source,
        }
        return list(shown), list(shown.values())
