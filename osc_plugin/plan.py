"""The ``openstack baremetal deploy plan show`` command."""

import argparse
from collections.abc import Iterable, Sequence
import json
import re
from typing import Any

from cliff import columns
from osc_lib import exceptions

from osc_plugin import baremetal
from osc_plugin import common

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
            '--last',
            action='store_true',
            help='Show what the latest deploy ran',
        )
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        status = super().run(parsed_args)
        for remark in self._remarks:
            self.app.stderr.write(f'{common.printable(remark)}\n')
        return status or int(self._is_refused)

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        args = parsed_args
        if args.last and (args.trait or args.flavor):
            raise exceptions.CommandError(
                '--last takes no --trait or --flavor.'
            )
        ironic = common.baremetal(self.app)
        traits = self._traits(args)
        with common.explained(ironic, baremetal.VERSION):
            if args.last:
                plan = baremetal.DeployPlan.latest(ironic, args.node)
            else:
                plan = baremetal.DeployPlan.preview(ironic, args.node, traits)
        self._is_refused = bool(plan.problems)
        if args.last:
            self._remarks = [_outcome(plan)]
        else:
            self._remarks = [
                *(f'Warning: {x}' for x in plan.warnings),
                *plan.problems,
            ]
        headings = ['Priority', 'Step', 'Source', 'Arguments', 'Note']
        return [*headings, *['Status'] * args.last], [
            [
                x['priority'],
                f'{x["interface"]}.{x["step"]}',
                x['source'],
                _Arguments(x['args']),
                ' '.join(
                    filter(
                        None, [x['note'], _UNVERIFIED * (not x['verified'])]
                    )
                ),
                *([x['status']] if args.last else []),
            ]
            for x in plan.steps
        ]

    def _traits(self, args: argparse.Namespace) -> list[str] | None:
        if not args.flavor:
            return list(args.trait) if args.trait else None
        flavor = common.find_flavor(common.compute(self.app), args.flavor)
        return [
            *(args.trait or ()),
            *(
                found[1]
                for key, value in flavor.extra_specs.items()
                if value == 'required' and (found := _TRAIT.fullmatch(key))
            ),
        ]


def _outcome(plan: baremetal.DeployPlan) -> str:
    return (
        f'Started {plan.started_at}, with the templates: '
        f'{", ".join(plan.templates) or "none"}. Result: {plan.result}. '
        f'{plan.error or ""}'
    ).rstrip()
