"""The ``outfitter-sandbox`` command."""

import argparse
from collections.abc import Sequence
import os
import pathlib
import sys

from cloud_sandbox import errors
from cloud_sandbox import prerequisites
from cloud_sandbox import state


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='outfitter-sandbox',
        description='Run a real, disposable OpenStack cloud with no uplink.',
    )
    parser.add_argument(
        '--state-dir',
        metavar='FOLDER',
        default=os.environ.get('OUTFITTER_SANDBOX_DIR') or state.DEFAULT_ROOT,
        help=f'where the sandbox keeps everything (default: '
        f'$OUTFITTER_SANDBOX_DIR, or else {state.DEFAULT_ROOT})',
    )
    commands = parser.add_subparsers(
        dest='command', metavar='COMMAND', required=True
    )

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    add('up', 'start a new cloud').add_argument(
        '--stock', action='store_true', help='leave the plugins off'
    )
    add('status', 'list the services; exit 0 only if the cloud is up')
    add('run', 'run a command inside the sandbox').add_argument(
        'words', nargs=argparse.REMAINDER, metavar='-- COMMAND'
    )
    add('logs', 'print the log of a service that "status" lists').add_argument(
        'service'
    )
    add('restart', 'restart a service and wait for it').add_argument('service')
    add('stop', 'stop a service until it is restarted').add_argument('service')
    add('demo', 'run the tour, in a new cloud unless one is up').add_argument(
        '--keep', action='store_true', help='leave a new cloud running'
    )
    add('down', 'end the cloud and delete its data')
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        prerequisites.check_root()
        prerequisites.check_python_packages()
        # The commands import those packages.
        from cloud_sandbox import commands

        folder = state.State(pathlib.Path(arguments.state_dir).resolve())
        return commands.dispatch(folder, arguments)
    except (errors.SandboxError, OSError) as exc:
        print(f'outfitter-sandbox: {exc}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print('outfitter-sandbox: interrupted', file=sys.stderr)
        return 130
