"""The ``openstack baremetal deploy drift list`` command."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from osc_plugin import baremetal
from osc_plugin.v1 import common

_COLUMNS = ('Node', 'Kind', 'Name', 'Deployed', 'Current', 'Time')


class ListDeployDrift(common.Lister):
    """List the BIOS settings and templates that changed after a deploy"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--check',
            action='store_true',
            help='Exit with 1 if there is drift',
        )
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        ironic = common.baremetal(self.app)
        with common.api_errors(ironic, baremetal.DRIFT_VERSION):
            rows = [
                (
                    *(
                        drift.node_name or drift.node_id,
                        drift.kind,
                        drift.name,
                    ),
                    *(drift.deployed, drift.current, drift.time),
                )
                for drift in baremetal.DeployDrift.of_all_nodes(ironic)
            ]
        self.fails = parsed_args.check and bool(rows)
        return _COLUMNS, rows
