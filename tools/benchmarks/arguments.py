"""The arguments that every benchmark takes."""

import argparse
import sys


def parser(name: str) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(prog=f'tools/bench {name}')
    found.add_argument('--json', action='store_true')
    # With this, tools/bench finds a slip before it starts a sandbox.
    found.add_argument(
        '--check-arguments', action='store_true', help=argparse.SUPPRESS
    )
    return found


def parse(found: argparse.ArgumentParser) -> argparse.Namespace:
    given = found.parse_args()
    if given.check_arguments:
        sys.exit()
    return given
