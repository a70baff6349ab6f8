"""The ``openstack flavor validate`` command."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from osc_lib import exceptions

from osc_plugin import extra_specs
from osc_plugin.v1 import common
from outfitter import terminal
from outfitter import yaml_files
from outfitter.flavor_files import flavor_file
from outfitter.flavor_files import report
from outfitter.flavor_files.flavors import Flavor

_COLUMNS = ('Flavor', 'Key', 'Severity', 'Problem', 'Fix', 'Unbootable')
_FILE_COLUMNS = ('File', 'Line')
# The API needs only one character over its limit to report the length.
_CUT = slice(256)


class ValidateFlavor(common.Lister):
    """Check flavors, in the cloud or in a file; exit with 1 on any error"""

    _count = ''

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'flavors', metavar='<flavor>', nargs='*', help='Name or ID'
        )
        parser.add_argument(
            '--all',
            action='store_true',
            help='Every flavor, public and private',
        )
        parser.add_argument(
            '--file',
            metavar='<file>',
            action='append',
            default=[],
            help='A YAML or JSON file of flavors, or - (repeat for more)',
        )
        parser.add_argument(
            '--image',
            metavar='<image>',
            help='The image to check with (default: one with no properties)',
        )
        parser.add_argument(
            '--validation',
            choices=extra_specs.MODES[:2],
            default='strict',
            help='permissive makes an unknown key a warning (default: strict)',
        )
        report.add_fail_on(parser, report.ERROR)
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        status = super().run(parsed_args)
        self.app.stderr.write(f'{self._count}\n')
        return status

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        args = parsed_args
        if not (args.flavors or args.all or args.file):
            raise exceptions.CommandError(
                'Name a flavor, or give --all or --file.'
            )
        if args.flavors and args.all:
            raise exceptions.CommandError(
                'Name flavors or give --all, not both.'
            )
        found: list[tuple[str | None, Flavor]] = [
            (path, flavor) for path in args.file for flavor in _read(path)
        ]
        compute = common.compute(self.app)
        found += [(None, flavor) for flavor in _fetch(compute, args)]
        rows = self._check(compute, args, found)
        self.fails = report.fails(rows, args.fail_on)
        self._count = report.count([flavor for _, flavor in found])
        columns = _COLUMNS + (_FILE_COLUMNS if args.file else ())
        return columns, [
            [getattr(row, column.lower()) for column in columns]
            for row in rows
        ]

    def _check(
        self,
        compute: Any,
        args: argparse.Namespace,
        found: Sequence[tuple[str | None, Flavor]],
    ) -> list[report.Row]:
        version = extra_specs.VERSION
        if (
            args.image
            or args.fail_on == report.UNBOOTABLE
            or any(any(flavor.templates()) for _, flavor in found)
        ):
            version = extra_specs.DETAILS_VERSION
            common.require_version(compute, version)
        image_id = common.find_image_id(self.app, args.image)
        rows: list[report.Row] = []
        with common.api_errors(compute, version):
            bodies = (_body(flavor) for _, flavor in found)
            for (path, flavor), findings in zip(
                common.with_progress(self.app, found, 'flavors'),
                extra_specs.check_flavors(
                    compute, bodies, args.validation, image_id
                ),
                strict=True,
            ):
                rated = ((finding.severity, finding) for finding in findings)
                rows += report.rows_of(path, flavor, rated)
        return rows


def _read(path: str) -> list[Flavor]:
    try:
        return flavor_file.read_path(path)
    except yaml_files.BadFile as exc:
        raise exceptions.CommandError(
            terminal.printable(f'{path}: {exc}')
        ) from exc


def _fetch(compute: Any, args: argparse.Namespace) -> list[Flavor]:
    if args.all:
        flavors = common.all_flavors(compute)
    else:
        flavors = [common.find_flavor(compute, name) for name in args.flavors]
    return [
        Flavor(flavor.name, flavor.extra_specs, extra_specs.sizes_of(flavor))
        for flavor in flavors
    ]


def _body(flavor: Flavor) -> dict[str, Any]:
    body = flavor.to_check()
    specs = {
        key[_CUT]: value and value[_CUT]
        for key, value in body['extra_specs'].items()
    }
    return {**body, 'extra_specs': specs}
