"""Aliases, descriptions and ``--name``, for ``deploy template`` commands."""

import argparse
import json
import logging
from typing import Any

from ironicclient.common import utils
from ironicclient.v1 import resource_fields
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from osc_lib.cli import format_columns

from osc_plugin import baremetal
from osc_plugin import base
from osc_plugin import hooks
from osc_plugin.v1 import common
from osc_plugin.v1 import json_options
from outfitter import terminal

LOG = logging.getLogger(__name__)


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--description',
        metavar='<description>',
        help='What the template is for (needs Outfitter API 1.5 in Ironic)',
    )
    parser.add_argument(
        '--alias',
        metavar='<trait>',
        action='append',
        default=[],
        help='Another trait that leads to this template (repeat for more; '
        'needs Outfitter in Ironic)',
    )


def _read_json_options(parsed_args: argparse.Namespace) -> None:
    """Read ``--steps`` for the upstream command, which sets no limits."""
    json_options.check_extra(parsed_args.extra or ())
    if parsed_args.steps:
        parsed_args.steps = json_options.read_steps(parsed_args.steps)


def _with_our_fields(table: Any, template: baremetal.DeployTemplate) -> Any:
    columns, values = table
    return (
        ('aliases', 'description', *columns),
        (template.aliases, template.description, *values),
    )


class _InPlaceOfArgument(argparse.Action):
    """Makes upstream's ``<name>``, which is added later, optional."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        setattr(namespace, self.dest, values)
        for action in parser._actions:
            if action.dest == 'name':
                action.required = False


class _Hook(hooks.Hook):
    @property
    def _ironic(self) -> Any:
        return common.baremetal(self.cmd.app)

    def _api_errors(self) -> Any:
        return common.api_errors(self._ironic, baremetal.VERSION)

    def _require_description(self, parsed_args: argparse.Namespace) -> None:
        if parsed_args.description is not None:
            common.require_version(self._ironic, baremetal.DESCRIPTION_VERSION)


class CreateTemplate(_Hook):
    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        parser.add_argument(
            '--name',
            action=_InPlaceOfArgument,
            dest='name_option',
            metavar='<name>',
            help='The name, in place of the argument',
        )
        _add_options(parser)
        return parser

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        names = {parsed_args.name, parsed_args.name_option} - {None}
        if len(names) != 1:
            raise exceptions.CommandError(
                'Give the template one name, as the argument or with --name.'
            )
        (parsed_args.name,) = names
        _read_json_options(parsed_args)
        if parsed_args.alias:
            common.require_version(self._ironic, baremetal.VERSION)
        self._require_description(parsed_args)
        if parsed_args.alias or parsed_args.description is not None:
            # Upstream's request has no room for these. If a second one failed,
            # a template whose trait nodes have could not be deleted again.
            self.cmd.take_action = self._create  # type: ignore[method-assign]
        return parsed_args

    def _create(self, parsed_args: argparse.Namespace) -> Any:
        given = {
            'name': parsed_args.name,
            'uuid': parsed_args.uuid,
            'extra': parsed_args.extra,
            'aliases': parsed_args.alias,
            'description': parsed_args.description,
        }
        fields = utils.args_array_to_dict(
            {name: value for name, value in given.items() if value}, 'extra'
        )
        steps = json.loads(parsed_args.steps or 'null')
        with self._api_errors():
            template = baremetal.DeployTemplate.add(
                self._ironic, steps=steps, **fields
            )
        columns = sorted(
            resource_fields.DEPLOY_TEMPLATE_DETAILED_RESOURCE.fields
        )
        shown = {**template.to_dict(), 'uuid': template.id}
        return _with_our_fields((columns, map(shown.get, columns)), template)


class SetTemplate(_Hook):
    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        _add_options(parser)
        parser.add_argument(
            '--no-alias',
            action='store_true',
            help='Remove the aliases that it has, before any are added',
        )
        return parser

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        self._template = None
        _read_json_options(parsed_args)
        self._require_description(parsed_args)
        if (
            parsed_args.alias
            or parsed_args.no_alias
            or parsed_args.description is not None
        ):
            with self._api_errors():
                self._template = baremetal.DeployTemplate.of(
                    self._ironic, parsed_args.template
                )
            # The upstream command warns if it has nothing of its own to set.
            parsed_args.name = parsed_args.name or self._template.name
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        if template := self._template:
            with self._api_errors():
                if parsed_args.no_alias:
                    template.set_aliases(self._ironic, parsed_args.alias)
                elif parsed_args.alias:
                    template.add_aliases(self._ironic, parsed_args.alias)
                if parsed_args.description is not None:
                    # An empty description removes the template's.
                    description = parsed_args.description or None
                    template.set_description(self._ironic, description)
        return return_code


class ShowTemplate(_Hook):
    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        if parsed_args.fields:
            return return_code
        try:
            if base.Versions.discover(self._ironic) is None:
                return return_code
            template = baremetal.DeployTemplate.of(
                self._ironic, parsed_args.template
            )
        except sdk_exceptions.SDKException as exc:
            _warn_unread('aliases and the description', exc)
            return return_code
        return _with_our_fields(return_code, template)


class ListTemplates(_Hook):
    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        if not parsed_args.detail:
            return return_code
        try:
            if base.Versions.discover(self._ironic) is None:
                return return_code
            aliases = {
                template.id: template.aliases
                for template in baremetal.DeployTemplate.list(self._ironic)
            }
        except sdk_exceptions.SDKException as exc:
            _warn_unread('aliases', exc)
            return return_code
        columns, rows = return_code
        uuid = [column.lower() for column in columns].index('uuid')
        heading = 'aliases' if columns[uuid].islower() else 'Aliases'
        return (*columns, heading), [
            (*row, format_columns.ListColumn(aliases.get(row[uuid], [])))
            for row in rows
        ]


def _warn_unread(fields: str, error: Exception) -> None:
    """Only warn, as upstream's table is still of use without them."""
    LOG.warning(
        'Warning: the %s could not be read: %s',
        fields,
        terminal.printable(str(error)),
    )
