"""The ``openstack baremetal deploy plan show`` command."""

import argparse
from collections.abc import Iterable, Sequence
import json
import re
from typing import Any

from cliff import columns
from osc_lib import exceptions

from osc_plugin import baremetal
from osc_plugin.v1 import common
from outfitter import terminal

_TRAIT = re.compile(r'trait[\w-]*:(.+)')
_UNVERIFIED = 'In-band: not yet verified, until the agent has booted.'


class _Arguments(columns.FormattableColumn[dict[str, Any]]):
    def human_readable(self) -> str:
        return json.dumps(self._value) if self._value else ''


class ShowDeployPlan(common.Lister):
    """Show the steps that a node would run; exit with 1 if it would refuse"""

    _remarks: Sequence[str] = ()
    _is_refused = False

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument('node', metavar='<node>', help='Name or UUID')
        parser.add_argument(
            '--trait',
            metavar='<trait>',
            action='extend',
            nargs='+',
            help='Request this trait (default: those of its instance)',
        )
        parser.add_argument(
            '--flavor', metavar='<flavor>', help="Request this flavor's traits"
        )
        parser.add_argument(
            '--image', metavar='<image>', help="Request this image's traits"
        )
        parser.add_argument(
            '--last',
            action='store_true',
            help='Show what the latest deploy ran',
        )
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        status = super().run(parsed_args)
        for remark in self._remarks:
            self.app.stderr.write(f'{terminal.printable(remark)}\n')
        return status or int(self._is_refused)

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        args = parsed_args
        if args.last and (args.trait or args.flavor or args.image):
            raise exceptions.CommandError(
                '--last takes no --trait, --flavor or --image.'
            )
        ironic = common.baremetal(self.app)
        traits = self._traits(args)
        with common.api_errors(ironic, baremetal.VERSION):
            if args.last:
                plan = baremetal.DeployPlan.latest(ironic, args.node)
            else:
                plan = baremetal.DeployPlan.preview(ironic, args.node, traits)
        self._is_refused = bool(plan.problems)
        if args.last:
            self._remarks = [_outcome(plan)]
        else:
            self._remarks = [
                *(f'Warning: {warning}' for warning in plan.warnings),
                *plan.problems,
            ]
        headings = ['Priority', 'Step', 'Source', 'Arguments', 'Note']
        rows = [_row(step) for step in plan.steps]
        if args.last:
            headings.append('Status')
            for row, step in zip(rows, plan.steps, strict=True):
                row.append(step['status'])
        return headings, rows

    def _traits(self, args: argparse.Namespace) -> list[str] | None:
        if not (args.trait or args.flavor or args.image):
            return None
        fields = []
        if args.flavor:
            flavor = common.find_flavor(common.compute(self.app), args.flavor)
            fields += flavor.extra_specs.items()
        if args.image:
            image = common.find_image(self.app, args.image)
            fields += (image.properties or {}).items()
        return [
            *(args.trait or ()),
            *(
                trait[1]
                for key, value in fields
                if value == 'required' and (trait := _TRAIT.fullmatch(key))
            ),
        ]


def _row(step: dict[str, Any]) -> list[Any]:
    notes = [step['note'], None if step['verified'] else _UNVERIFIED]
    return [
        step['priority'],
        f'{step["interface"]}.{step["step"]}',
        step['source'],
        _Arguments(step['args']),
        ' '.join(filter(None, notes)),
    ]


def _outcome(plan: baremetal.DeployPlan) -> str:
    result = f'Result: {plan.result}. {plan.error or ""}'.rstrip()
    if plan.adopted:
        return f'Adopted {plan.started_at}, which runs no step. {result}'
    return (
        f'Started {plan.started_at}, with the templates: '
        f'{", ".join(plan.templates) or "none"}. {result}'
    )
