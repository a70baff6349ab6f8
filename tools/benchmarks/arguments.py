"""The arguments that every benchmark takes."""

import argparse
import sys


def parser(name: str) -> argparse.ArgumentParser:
    argument_parser = argparse.ArgumentParser(prog=f'tools/bench {name}')
    argument_parser.add_argument('--json', action='store_true')
    # With this, tools/bench finds a bad argument before it starts a sandbox.
    argument_parser.add_argument(
        '--check-arguments', action='store_true', help=argparse.SUPPRESS
    )
    return argument_parser


def parse(argument_parser: argparse.ArgumentParser) -> argparse.Namespace:
    given = argument_parser.parse_args()
    if given.check_arguments:
        sys.exit()
    return given
