"""The ``outfitter-contracts`` command."""

import argparse
from collections.abc import Sequence
from concurrent import futures
import functools
import os
import subprocess
import sys
import tempfile

from outfitter import releases
from outfitter.status import probe

_HOLD, _CHANGED, _BROKEN = range(3)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='outfitter-contracts',
        description='Check that the services have all that Outfitter relies '
        'on, whatever their release.',
        epilog='The exit status is 0 if every contract holds, 1 if a function '
        'whose work Outfitter repeats has changed, and 2 if a contract is '
        'broken or could not be checked.',
    )
    parser.add_argument(
        'contracts',
        nargs='*',
        metavar='CONTRACT',
        help=f'a contract, or the start of its name, such as nova (default: '
        f'those of every installed service): '
        f'{", ".join(sorted(probe.entry_points()))}',
    )
    parser.add_argument(
        '--against',
        action='append',
        default=[],
        metavar='REQUIREMENT',
        help='check this in place of what is installed: the path of a '
        'checkout, or a version such as nova==35.0.0. pip builds it and puts '
        'it in a temporary folder. Repeat this for newer libraries that it '
        'needs.',
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    known = sorted(probe.entry_points())
    for wanted in arguments.contracts:
        if not any(name.startswith(wanted) for name in known):
            parser.error(
                f'there is no contract {wanted!r}. Choose from: '
                f'{", ".join(known)}'
            )
    names = [
        name
        for name in known
        if name.startswith(tuple(arguments.contracts) or '')
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        futures.ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        if arguments.against and not _install(arguments.against, folder):
            return _BROKEN
        results = []
        check = functools.partial(_check, folder, bool(arguments.contracts))
        for result, lines in filter(None, pool.map(check, names)):
            print(*lines, sep='\n    ', flush=True)
            results.append(result)
    if not results:
        print('No service is installed in this environment.', file=sys.stderr)
    return max(results, default=_BROKEN)


def _install(requirements: Sequence[str], folder: str) -> bool:
    # pip would take the bare name of a folder for that of a package.
    words = [
        os.path.abspath(word) if os.path.isdir(word) else word
        for word in requirements
    ]
    pip = [sys.executable, '-P', '-m', 'pip', 'install', '--quiet']
    options = ['--no-deps', '--no-compile', '--target', folder]
    return not subprocess.call([*pip, *options, '--', *words])


def _check(
    folder: str, is_required: bool, name: str
) -> tuple[int, list[str]] | None:
    try:
        found = probe.run(name, folder)
    except probe.ProbeFailed as exc:
        return _BROKEN, [f'{name}: broken', str(exc)]
    if not found.version:
        missing = [f'{name}: {found.distribution} is not installed']
        return (_BROKEN, missing) if is_required else None
    subject = f'{found.distribution} {found.version}'
    if found.distribution in releases.VERSIONS[releases.NEWEST]:
        release = releases.release_of(found.distribution, found.version)
        subject += f' ({release or "not a supported release"})'
    result, words = _HOLD, 'holds for'
    if found.problems:
        result, words = _BROKEN, 'is broken by'
    elif found.changes:
        result, words = _CHANGED, 'needs a review for'
    return result, [
        f'{name}: {words} {subject}',
        *found.problems,
        *found.changes,
    ]
