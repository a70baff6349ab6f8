"""Measures distributed_metadata beside metadata_path, and reports."""

import argparse
import pathlib

import openstack

from benchmarks import agents
from benchmarks import proxies
from benchmarks import report


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='tools/bench metadata')
    parser.add_argument('--json', action='store_true')
    parser.add_argument('--plot', type=pathlib.Path)
    parser.add_argument('--guests', type=int, default=200)
    parser.add_argument(
        '--check-arguments', action='store_true', help=argparse.SUPPRESS
    )
    arguments = parser.parse_args()
    if not 1 <= arguments.guests <= 240:
        parser.error('--guests takes a number from 1 to 240')
    if arguments.plot and not (
        arguments.plot.suffix in ('.png', '.svg')
        and arguments.plot.parent.is_dir()
    ):
        parser.error('--plot takes a .png or .svg file in an existing folder')
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    if arguments.check_arguments:
        return
    cloud = openstack.connect(cloud='admin')
    rows = report.rows(
        agents.compare(cloud, arguments.guests), proxies.compare(cloud)
    )
    report.show(rows, arguments.json)
    if arguments.plot:
        report.plot(rows, arguments.plot)


if __name__ == '__main__':
    main()
