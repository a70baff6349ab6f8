"""Aliases and ``--name``, for stock's ``deploy template`` commands."""

import argparse
from typing import Any

from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions

from osc_plugin import baremetal
from osc_plugin import common
from osc_plugin import resources


def _add_alias(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--alias',
        metavar='<trait>',
        action='append',
        default=[],
        help='Another trait that leads to this template (repeat for more; '
        'needs Outfitter in Ironic)',
    )


def _with_aliases(table: Any, template: baremetal.DeployTemplate) -> Any:
    columns, values = table
    return ('aliases', *columns), (template.aliases, *values)


class _InPlaceOfArgument(argparse.Action):
    """Excuses stock's ``<name>``, which is added after the hook's turn."""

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


class _Hook(common.Hook):
    @property
    def _ironic(self) -> Any:
        return common.baremetal(self.cmd.app)

    def _explained(self) -> Any:
        return common.explained(self._ironic, baremetal.VERSION)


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
        _add_alias(parser)
        return parser

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        names = {parsed_args.name, parsed_args.name_option} - {None}
        if len(names) != 1:
            raise exceptions.CommandError(
                'Give the template one name, as the argument or with --name.'
            )
        (parsed_args.name,) = names
        if parsed_args.alias:
            common.require(self._ironic, baremetal.VERSION)
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        """Add the aliases. For this command, cliff passes its table."""
        if not parsed_args.alias:
            return return_code
        uuid = dict(zip(*return_code, strict=True))['uuid']
        template = baremetal.DeployTemplate.existing(uuid=uuid)
        try:
            with self._explained():
                template.set_aliases(self._ironic, parsed_args.alias)
        except BaseException:
            self._ironic.delete_deploy_template(uuid)
            raise
        return _with_aliases(return_code, template)


class SetTemplate(_Hook):
    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        _add_alias(parser)
        parser.add_argument(
            '--no-alias',
            action='store_true',
            help='Remove the aliases that it has, before any are added',
        )
        return parser

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        self._template = None
        if parsed_args.alias or parsed_args.no_alias:
            with self._explained():
                self._template = baremetal.DeployTemplate.of(
                    self._ironic, parsed_args.template
                )
            # With nothing of its own to set, stock's command would complain.
            parsed_args.name = parsed_args.name or self._template.name
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        if template := self._template:
            kept = [] if parsed_args.no_alias else template.aliases
            with self._explained():
                template.set_aliases(self._ironic, kept + parsed_args.alias)
        return return_code


class ShowTemplate(_Hook):
    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        if parsed_args.fields:
            return return_code
        try:
            if resources.Versions.discover(self._ironic) is None:
                return return_code
            template = baremetal.DeployTemplate.of(
                self._ironic, parsed_args.template
            )
        except sdk_exceptions.SDKException:
            # Stock's answer is there, and is worth showing without aliases.
            return return_code
        return _with_aliases(return_code, template)
