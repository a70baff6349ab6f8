"""Measures what Outfitter adds to an unrelated ``openstack`` command."""

import functools
import os
import pathlib
import subprocess
import sys
import sysconfig
import tempfile

from benchmarks import arguments
from benchmarks import report
from benchmarks import timing

_RUNS = 40
# The first makes no request, so any cost at start-up shows most there.
_COMMANDS = ('module list', 'network list')
_SHELL = """
import site, sys
site.addsitedir(sys.argv.pop(1))
from openstackclient import shell
sys.exit(shell.main())
"""


def _link_packages(folder: pathlib.Path, with_outfitter: bool) -> None:
    folder.mkdir()
    for path in pathlib.Path(sysconfig.get_path('purelib')).iterdir():
        if with_outfitter or 'outfitter' not in path.name:
            (folder / path.name).symlink_to(path)


def _openstack(packages: pathlib.Path, command: str) -> str:
    return subprocess.run(
        [sys.executable, '-SP', '-c', _SHELL, packages, *command.split()],
        env={
            **os.environ,
            'XDG_CACHE_HOME': f'{packages}.cache',
            # A checkout is not compiled, as an installed package is.
            'PYTHONPYCACHEPREFIX': f'{packages}.cache',
            'PYTHONDONTWRITEBYTECODE': '',
        },
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def main() -> None:
    as_json = arguments.parse(arguments.parser('cli')).json
    rows = []
    with tempfile.TemporaryDirectory() as name:
        sides = [pathlib.Path(name, side) for side in ('upstream', 'ours')]
        for side, is_ours in zip(sides, (False, True), strict=True):
            _link_packages(side, is_ours)
            listed = _openstack(side, 'command list')
            assert ('otu device list' in listed) == is_ours
        for command in _COMMANDS:
            calls = [
                functools.partial(_openstack, side, command) for side in sides
            ]
            upstream, ours = (
                median * 1000 for median in timing.medians(calls, _RUNS)
            )
            rows.append(
                report.Row(
                    f'openstack {command}, ms',
                    *(
                        upstream,
                        ours,
                        'ratio <= 1.05',
                        ours <= upstream * 1.05,
                        [],
                    ),
                )
            )
    report.show(rows, as_json)


if __name__ == '__main__':
    main()
