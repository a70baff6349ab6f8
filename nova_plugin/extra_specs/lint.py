"""``outfitter-flavor-lint``: the API's checks of flavors, with no cloud."""

import argparse
from collections.abc import Iterator, Sequence
import dataclasses
import json
import sys

from nova import objects

from nova_plugin import upstream
from nova_plugin.extra_specs import advice
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import sources
from nova_plugin.extra_specs.registry import Registry
from outfitter import terminal
from outfitter import yaml_files
from outfitter.flavor_files import flavor_file
from outfitter.flavor_files import report
from outfitter.flavor_files.flavors import Flavor


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='outfitter-flavor-lint',
        description='Check the flavors in YAML or JSON files, with no cloud.',
    )
    parser.add_argument(
        'files', metavar='FILE', nargs='+', help='A file of flavors, or -'
    )
    parser.add_argument(
        '--prefix',
        action='extend',
        type=lambda prefixes: map(str.strip, prefixes.split(',')),
        default=[],
        help=(
            "The prefixes of the site's own keys, as in [outfitter] "
            'extra_spec_prefixes (repeat it, or separate them with commas)'
        ),
    )
    parser.add_argument(
        '--validation',
        choices=(checks.Mode.STRICT.value, checks.Mode.PERMISSIVE.value),
        default=checks.Mode.STRICT.value,
        help='permissive makes an unknown key a warning (default: strict)',
    )
    parser.add_argument(
        '--skip-other-files',
        action='store_true',
        help='Pass over a file with no flavor, which is otherwise an error',
    )
    report.add_fail_on(parser, report.UNBOOTABLE)
    parser.add_argument(
        '-f',
        '--format',
        choices=('text', 'json'),
        default='text',
        help='(default: text)',
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    objects.register_all()
    upstream.FLAVOR_LINT.check()
    loaded = sources.load()
    for problem in loaded.problems:
        print(problem, file=sys.stderr)
    registry = Registry(loaded.definitions, args.prefix)
    mode = checks.Mode(args.validation)

    checked: list[Flavor] = []
    rows: list[report.Row] = []
    has_bad_file = False
    for path in args.files:
        try:
            flavors = flavor_file.read_path(path)
        except yaml_files.BadFile as exc:
            if args.skip_other_files and isinstance(exc, flavor_file.NoFlavor):
                continue
            has_bad_file = True
            rows.append(
                report.Row(
                    path, exc.line or 1, None, None, report.ERROR, exc.problem
                )
            )
            continue
        checked += flavors
        found = (
            row
            for flavor in flavors
            for row in report.rows_of(
                path, flavor, _findings(registry, mode, flavor)
            )
        )
        rows += sorted(found, key=lambda row: row.line or 0)

    (_print_json if args.format == 'json' else _print_text)(rows, checked)
    return int(has_bad_file or report.fails(rows, args.fail_on))


def _findings(
    registry: Registry, mode: checks.Mode, flavor: Flavor
) -> Iterator[tuple[str, checks.Finding]]:
    sizes = flavor.to_check()
    specs = sizes.pop('extra_specs')
    for key, value in specs.items():
        for finding in registry.examine(key, value):
            if severity := checks.severity(finding, mode):
                yield severity, finding
    for finding in advice.examine(registry, sizes, specs, has_aliases=False):
        yield checks.Severity.ADVICE, finding


def _print_text(rows: Sequence[report.Row], flavors: Sequence[Flavor]) -> None:
    for row in rows:
        never = 'The flavor cannot boot.' if row.unbootable else None
        sentences = ' '.join(filter(None, (row.problem, never, row.fix)))
        parts = (f'{row.file}:{row.line}', row.severity, row.flavor, row.key)
        print(terminal.printable(': '.join(filter(None, (*parts, sentences)))))
    print(report.count(flavors))


def _print_json(rows: Sequence[report.Row], flavors: Sequence[Flavor]) -> None:
    result = {
        'checked': sum(flavor.is_flavor for flavor in flavors),
        'findings': list(map(dataclasses.asdict, rows)),
    }
    print(json.dumps(result, indent=2))
