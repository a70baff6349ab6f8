"""``openstack baremetal deploy template enable`` and ``disable``."""

import abc
import argparse
from collections.abc import Iterable, Sequence
from concurrent import futures
from typing import Any

from keystoneauth1 import exceptions as keystone_exceptions
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions

from osc_plugin import baremetal
from osc_plugin.v1 import common

_WORKERS = 8
_FAILED = 'failed'
_NODE_FIELDS = ['uuid', 'name', 'traits', 'instance_info']

# What was done to a node, and why.
Outcome = tuple[str, str]


class _ByResourceClass(common.Lister):
    """Changes a template's trait on every node of a resource class."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'template', metavar='<template>', help='Name or UUID'
        )
        parser.add_argument(
            '--resource-class',
            metavar='<class>',
            required=True,
            help='The resource class of the nodes, as Ironic has it',
        )
        parser.add_argument(
            '--dry-run', action='store_true', help='Change no node'
        )
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        args = parsed_args
        ironic = common.baremetal(self.app)
        with common.api_errors(ironic, baremetal.VERSION):
            template = self._find(ironic, args)
            nodes = args.resource_class and list(
                ironic.nodes(
                    resource_class=args.resource_class, fields=_NODE_FIELDS
                )
            )
        if not nodes:
            raise exceptions.CommandError(
                f'No node has the resource class {args.resource_class!r}. '
                f'"openstack baremetal node list --long" shows theirs.'
            )

        def change_node(node: Any) -> Outcome:
            try:
                return self._change_node(ironic, template, node, args.dry_run)
            except sdk_exceptions.HttpException as exc:
                return _FAILED, exc.details or str(exc)
            except (
                keystone_exceptions.ClientException,
                sdk_exceptions.SDKException,
            ) as exc:
                return _FAILED, str(exc)

        pool = futures.ThreadPoolExecutor(_WORKERS)
        try:
            rows = [
                (node.name or node.id, *outcome)
                for node, outcome in zip(
                    common.with_progress(self.app, nodes, 'nodes'),
                    pool.map(change_node, nodes),
                    strict=True,
                )
            ]
        finally:
            pool.shutdown(cancel_futures=True)
        self.fails = any(result == _FAILED for _, result, _ in rows)
        return ('Node', 'Result', 'Reason'), rows

    def _find(
        self, ironic: Any, args: argparse.Namespace
    ) -> baremetal.DeployTemplate:
        return baremetal.DeployTemplate.of(ironic, args.template)

    @abc.abstractmethod
    def _change_node(
        self,
        ironic: Any,
        template: baremetal.DeployTemplate,
        node: Any,
        dry_run: bool,
    ) -> Outcome: ...


class EnableDeployTemplate(_ByResourceClass):
    """Give a template's trait to each node of a class that can run it"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--with-aliases',
            action='store_true',
            help="Give the nodes the template's aliases as traits too",
        )
        return parser

    def _find(
        self, ironic: Any, args: argparse.Namespace
    ) -> baremetal.DeployTemplate:
        template = super()._find(ironic, args)
        # For each alias to add, the other templates that it could lead to.
        self._rivals = _rivals(ironic, template) if args.with_aliases else {}
        return template

    def _change_node(
        self,
        ironic: Any,
        template: baremetal.DeployTemplate,
        node: Any,
        dry_run: bool,
    ) -> Outcome:
        plan = baremetal.DeployPlan.trial(ironic, node.id, template.id)
        is_enabled = template.name in node.traits
        if plan.problems:
            reason = ' '.join(plan.problems)
            if is_enabled:
                reason += ' The node has the trait already.'
            return 'unsupported', reason
        unverified = ', '.join(
            sorted(
                {
                    f'{step["interface"]}.{step["step"]}'
                    for step in plan.steps
                    if not step['verified']
                }
            )
        )
        notes = list(plan.warnings or ())
        if unverified:
            notes.append(f'Only its agent can confirm {unverified}.')
        traits = [] if is_enabled else [template.name]
        for alias, others in self._rivals.items():
            # An alias leads to the template whose name the node has.
            if rivals := sorted(others & {alias, *node.traits}):
                notes.append(
                    f'{alias} is not added, as it would also lead to '
                    f'{", ".join(rivals)}.'
                )
            elif alias not in (template.name, *node.traits):
                traits.append(alias)
        note = ' '.join(notes)
        if not traits:
            return 'unchanged', note
        if dry_run:
            return 'would enable', note
        for trait in traits:
            ironic.add_node_trait(node, trait)
        return 'enabled', note


class DisableDeployTemplate(_ByResourceClass):
    """Remove a template's trait from each node of a class"""

    def _find(
        self, ironic: Any, args: argparse.Namespace
    ) -> baremetal.DeployTemplate:
        try:
            return super()._find(ironic, args)
        except sdk_exceptions.NotFoundException as exc:
            common.check_plugin(ironic, baremetal.VERSION, exc)
            # It may be an alias, or the trait of a template that is gone.
            self.app.stderr.write(
                'No template has that name. Treating it as a trait.\n'
            )
            return baremetal.DeployTemplate.existing(
                name=args.template, aliases=[]
            )

    def _change_node(
        self,
        ironic: Any,
        template: baremetal.DeployTemplate,
        node: Any,
        dry_run: bool,
    ) -> Outcome:
        aliases = ', '.join(
            alias for alias in template.aliases if alias in node.traits
        )
        note = f'It keeps the aliases {aliases}.' if aliases else ''
        if template.name not in node.traits:
            return 'unchanged', note
        requested = node.instance_info.get('traits') or ()
        if any(
            trait in requested for trait in (template.name, *template.aliases)
        ):
            return 'in use', 'Its instance needs it for a rebuild.'
        if aliases and (
            ambiguous := _ambiguous_without(ironic, template, node)
        ):
            return (
                'in use',
                f'Without it, {", ".join(ambiguous)} would lead to several '
                f'templates. Remove that from the node first.',
            )
        if dry_run:
            return 'would disable', note
        ironic.remove_node_trait(node, template.name)
        return 'disabled', note


def _ambiguous_without(
    ironic: Any, template: baremetal.DeployTemplate, node: Any
) -> list[str]:
    """Return the node's aliases that only the template's trait resolves."""
    return [
        alias
        for alias, others in _rivals(ironic, template).items()
        if alias in node.traits and others and others.isdisjoint(node.traits)
    ]


def _rivals(
    ironic: Any, template: baremetal.DeployTemplate
) -> dict[str, set[str]]:
    """Return the other templates that each of a template's aliases matches."""
    others = [
        other
        for other in baremetal.DeployTemplate.list(ironic)
        if other.id != template.id
    ]
    return {
        alias: {
            other.name
            for other in others
            if alias in (other.name, *other.aliases)
        }
        for alias in sorted(template.aliases)
    }
