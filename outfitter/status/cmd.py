"""``outfitter-status upgrade check``."""

from collections.abc import Callable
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
    _: upgradecheck.UpgradeCommands,
) -> upgradecheck.Result:
    try:
        return check(this_host).result()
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
    def __init__(self, this_host: host.Host) -> None:
        self._upgrade_checks = tuple(
            (
                entry_point.name.replace('_', ' ').capitalize(),
                functools.partial(_run, entry_point.load(), this_host),
            )
            for entry_point in metadata.entry_points(group=_ENTRY_POINT_GROUP)
        )


def main() -> int:
    argv = sys.argv[1:]
    # oslo.upgradecheck accepts any subcommand, and crashes if there is none.
    if not {'-h', '--help', 'check'} & set(argv):
        sys.exit(
            'Usage: outfitter-status [--config-file FILE]... upgrade check '
            '[--json]'
        )
    try:
        arguments = config_files.config_options(argv, pathlib.Path.cwd())
        checks = Checks(host.Host(arguments))
        return upgradecheck.main(
            cfg.ConfigOpts(), 'outfitter', checks, argv, []
        )
    except (cfg.Error, config_files.UsageError, UnicodeError) as exc:
        print(f'outfitter-status: {exc}', file=sys.stderr)
        return upgradecheck.Code.FAILURE
