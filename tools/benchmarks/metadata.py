"""Measures distributed_metadata beside metadata_path, and reports."""

import argparse
import pathlib

import openstack

from benchmarks import agents
from benchmarks import arguments
from benchmarks import proxies
from benchmarks import report


def _guests(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 240):
        raise argparse.ArgumentTypeError('takes a number from 1 to 240')
    return int(text)


def _picture(text: str) -> pathlib.Path:
    path = pathlib.Path(text)
    if not (path.suffix in ('.png', '.svg') and path.parent.is_dir()):
        raise argparse.ArgumentTypeError(
            'takes a .png or .svg file in an existing folder'
        )
    return path


def main() -> None:
    parser = arguments.parser('metadata')
    parser.add_argument('--plot', type=_picture)
    parser.add_argument('--guests', type=_guests, default=200)
    given = arguments.parse(parser)
    cloud = openstack.connect(cloud='admin')
    rows = report.rows(
        agents.compare(cloud, given.guests), proxies.compare(cloud)
    )
    report.show(rows, given.json)
    if given.plot:
        report.plot(rows, given.plot)


if __name__ == '__main__':
    main()
