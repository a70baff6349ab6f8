"""``outfitter-status upgrade check``."""

import argparse
from collections.abc import Callable, Collection
import configparser
import functools
from importlib import metadata
import pathlib
import sys

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck

from outfitter import config_files
from outfitter import options
from outfitter.status import host
from outfitter.status import verdict

_ENTRY_POINT_GROUP = 'outfitter.upgrade_checks'
_USAGE = (
    'outfitter-status [--config-file FILE]... [--config-dir FOLDER]... '
    'upgrade check [--json] [--expect FEATURE]...'
)
_CONFIGURATION_ERRORS = (
    cfg.Error,
    configparser.Error,
    OSError,
    # From an option whose value refers to itself.
    RecursionError,
    ValueError,
)


def _run(
    check: Callable[[host.Host], verdict.Verdict],
    this_host: host.Host,
    is_expected: bool,
    _: upgradecheck.UpgradeCommands,
) -> upgradecheck.Result:
    try:
        return check(this_host).result(is_expected)
    except (cfg.ConfigFilesPermissionDeniedError, PermissionError) as exc:
        return upgradecheck.Result(
            upgradecheck.Code.WARNING,
            f"Could not check. {exc}. Run this as root, or as the service's "
            f'user.',
        )
    except _CONFIGURATION_ERRORS as exc:
        cause = options.explain(exc)
        return upgradecheck.Result(
            upgradecheck.Code.FAILURE,
            f'Could not check: the configuration cannot be read. {cause}',
        )


class Checks(upgradecheck.UpgradeCommands):
    def __init__(
        self, this_host: host.Host, expected: Collection[str]
    ) -> None:
        self._upgrade_checks = tuple(
            (
                entry_point.name.replace('_', ' ').capitalize(),
                functools.partial(
                    _run,
                    entry_point.load(),
                    this_host,
                    entry_point.name in expected,
                ),
            )
            for entry_point in metadata.entry_points(group=_ENTRY_POINT_GROUP)
        )


def _expect_parser() -> argparse.ArgumentParser:
    """Parse the option that oslo.upgradecheck's own parser cannot be given."""
    parser = argparse.ArgumentParser(usage=_USAGE, add_help=False)
    parser.add_argument(
        '--expect',
        action='append',
        default=[],
        choices=sorted(metadata.entry_points(group=_ENTRY_POINT_GROUP).names),
        help='Fail if this feature is off or half enabled (repeatable).',
    )
    return parser


def main() -> int:
    parser = _expect_parser()
    own, argv = parser.parse_known_args()
    if {'-h', '--help'} & set(argv):
        parser.print_help()
        return 0
    # oslo.upgradecheck accepts any subcommand, and crashes if there is none.
    if 'check' not in argv:
        sys.exit(f'Usage: {_USAGE}')
    try:
        arguments = config_files.config_options(argv, pathlib.Path.cwd())
        checks = Checks(host.Host(arguments), own.expect)
        return upgradecheck.main(
            cfg.ConfigOpts(), 'outfitter', checks, argv, []
        )
    except (cfg.Error, config_files.UsageError, UnicodeError) as exc:
        print(f'outfitter-status: {exc}', file=sys.stderr)
        return upgradecheck.Code.FAILURE
