"""``outfitter-status upgrade check``."""

from collections.abc import Callable
import configparser
import functools
from importlib import metadata
import pathlib
import sys

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck

from outfitter import options
from outfitter.status import host
from outfitter.status import verdict

_GROUP = 'outfitter.upgrade_checks'


def _run(
    check: Callable[[host.Host], verdict.Verdict],
    here: host.Host,
    _: upgradecheck.UpgradeCommands,
) -> upgradecheck.Result:
    try:
        return check(here).result()
    except (cfg.ConfigFilesPermissionDeniedError, PermissionError) as exc:
        return upgradecheck.Result(
            upgradecheck.Code.WARNING,
            f"Not known. {exc}. Run this as root, or as the service's user.",
        )
    except (cfg.Error, configparser.Error, OSError, ValueError) as exc:
        cause = options.explain(exc)
        return upgradecheck.Result(
            upgradecheck.Code.FAILURE,
            f'Not known, as the configuration cannot be read. {cause}',
        )


class Checks(upgradecheck.UpgradeCommands):
    def __init__(self, here: host.Host) -> None:
        self._upgrade_checks = tuple(
            (
                x.name.replace('_', ' ').capitalize(),
                functools.partial(_run, x.load(), here),
            )
            for x in metadata.entry_points(group=_GROUP)
        )


def main() -> int:
    words = sys.argv[1:]
    # The library takes any word for "check", and fails on none at all.
    if not {'-h', '--help', 'check'} & set(words):
        sys.exit(
            'Usage: outfitter-status [--config-file FILE]... upgrade check '
            '[--json]'
        )
    checks = Checks(host.Host(host.file_options(words, pathlib.Path.cwd())))
    try:
        return upgradecheck.main(
            cfg.ConfigOpts(), 'outfitter', checks, words, []
        )
    except (cfg.Error, UnicodeError) as exc:
        print(f'outfitter-status: {exc}', file=sys.stderr)
        return upgradecheck.Code.FAILURE
