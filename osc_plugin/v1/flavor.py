"""The ``openstack flavor validate`` command."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
import sys
from typing import Any

from openstack import utils
from osc_lib import exceptions

from osc_plugin import extra_specs
from osc_plugin.v1 import common
from outfitter import yaml_files
from outfitter.flavor_files import flavor_file
from outfitter.flavor_files.flavor_file import Flavor

_COLUMNS = ('Flavor', 'Key', 'Severity', 'Problem', 'Fix')
# The API's limits on one flavor.
_MAX_SPECS = 256
_MAX_LENGTH = 255


class ValidateFlavor(common.Lister):
    """Check flavors, in the cloud or in a file; exit with 1 on any error"""

    _has_errors = False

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
            '--validation',
            choices=extra_specs.MODES[:2],
            default='strict',
            help='permissive makes an unknown key a warning (default: strict)',
        )
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        return super().run(parsed_args) or int(self._has_errors)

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
        flavors = [flavor for name in args.file for flavor in _read(name)]
        compute = common.compute(self.app)
        flavors += _fetch(compute, args)
        with common.api_errors(compute, extra_specs.VERSION):
            results = extra_specs.check_flavors(
                compute, map(_body, flavors), args.validation
            )
            rows = [
                (
                    flavor.name,
                    finding.key,
                    finding.severity,
                    finding.problem,
                    finding.fix,
                )
                for flavor, findings in zip(
                    common.with_progress(self.app, flavors, 'flavors'),
                    results,
                    strict=True,
                )
                for finding in findings
            ]
        self._has_errors = any(
            severity == 'error' for _, _, severity, *_ in rows
        )
        return _COLUMNS, rows


def _read(name: str) -> list[Flavor]:
    try:
        if name == '-':
            return flavor_file.read(sys.stdin.buffer)
        with open(name, 'rb') as file:
            return flavor_file.read(file)
    except OSError as exc:
        raise exceptions.CommandError(
            common.printable(f'{name}: {exc.strerror}.')
        ) from exc
    except yaml_files.BadFile as exc:
        raise exceptions.CommandError(
            common.printable(f'{name}: {exc}')
        ) from exc


def _fetch(compute: Any, args: argparse.Namespace) -> Iterator[Flavor]:
    if args.all:
        # From 2.61, each flavor in the list comes with its extra specs.
        has_specs = utils.supports_microversion(compute, '2.61')
        flavors = compute.flavors(
            is_public=None, get_extra_specs=not has_specs
        )
    else:
        flavors = [common.find_flavor(compute, name) for name in args.flavors]
    for flavor in flavors:
        sizes = extra_specs.sizes_of(flavor)
        yield Flavor(flavor.name, flavor.extra_specs, sizes)


def _body(flavor: Flavor) -> dict[str, Any]:
    if len(flavor.extra_specs) > _MAX_SPECS:
        raise exceptions.CommandError(
            common.printable(
                f'Flavor {flavor.name} has over {_MAX_SPECS} extra specs.'
            )
        )
    # The API needs only one character over its limit to report the length.
    cut = slice(_MAX_LENGTH + 1)
    specs = {key[cut]: value[cut] for key, value in flavor.extra_specs.items()}
    return {**flavor.sizes, 'extra_specs': specs}
