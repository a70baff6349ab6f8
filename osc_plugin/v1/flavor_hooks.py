"""``openstack flavor create`` and ``set``, with extra specs checked first."""

import argparse
from collections.abc import Mapping
import logging
from typing import Any

from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from osc_lib.cli import format_columns

from osc_plugin import extra_specs
from osc_plugin import hooks
from osc_plugin import resources
from osc_plugin.v1 import common
from outfitter import terminal

LOG = logging.getLogger(__name__)


class _Validation(hooks.Hook):
    """Writes the properties, since the upstream command sends no mode."""

    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        parser.add_argument(
            '--validation',
            choices=extra_specs.MODES,
            help=(
                'How to check the properties: strict refuses unknown keys and '
                'bad values, permissive only bad values, off nothing. A '
                "refusal changes nothing. (Default: the cloud's choice. Needs "
                'Outfitter in Nova.)'
            ),
        )
        return parser

    @property
    def _compute(self) -> Any:
        return common.compute(self.cmd.app)

    def _applies(self, args: argparse.Namespace) -> bool:
        if not (args.validation or args.properties):
            return False
        try:
            offered = extra_specs.is_offered(self._compute)
        except sdk_exceptions.HttpException:
            if args.validation:
                raise
            return False
        if args.validation and not offered:
            raise exceptions.CommandError(
                f'--validation needs Outfitter API {extra_specs.VERSION}, '
                f"which this cloud's compute API does not offer."
            )
        return offered and bool(args.properties)

    def _check(
        self, args: argparse.Namespace, flavor: Any, kept: Mapping[str, str]
    ) -> None:
        """Show the warnings, and raise if the write would be refused."""
        body = extra_specs.sizes_of(flavor)
        try:
            (findings,) = extra_specs.check_flavors(
                self._compute,
                [{**body, 'extra_specs': {**kept, **args.properties}}],
                args.validation or extra_specs.DEFAULT,
            )
        except sdk_exceptions.ForbiddenException:
            # The write is still checked, and a refusal stores nothing.
            return
        except sdk_exceptions.BadRequestException as exc:
            raise exceptions.CommandError(common.message_of(exc)) from exc
        errors = []
        for finding in findings:
            text = terminal.printable(str(finding))
            # A fault that the flavor had before is no reason to refuse.
            if finding.severity == 'error' and finding.key in args.properties:
                errors.append(text)
            else:
                LOG.warning('Warning: %s', text)
        if errors:
            raise exceptions.CommandError('\n'.join(errors))

    def _write(
        self, flavor_id: str, specs: Mapping[str, str], mode: str | None
    ) -> None:
        try:
            resources.set_extra_specs(self._compute, flavor_id, specs, mode)
        except sdk_exceptions.HttpException as exc:
            raise exceptions.CommandError(common.message_of(exc)) from exc


class SetFlavorValidation(_Validation):
    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        args = parsed_args
        if not self._applies(args):
            return args
        flavor = common.find_flavor(self._compute, args.flavor)
        self._check(
            args, flavor, {} if args.no_property else flavor.extra_specs
        )
        # The upstream command sets the description first, so that no extra
        # spec has changed if Nova refuses it.
        if args.description:
            others = {
                'properties': None,
                'no_property': False,
                'project': None,
            }
            self.cmd.take_action(argparse.Namespace(**vars(args) | others))
            args.description = None
        self._write(flavor.id, args.properties, args.validation)
        # The old specs are removed only once the new ones are stored.
        if args.no_property:
            for key in flavor.extra_specs.keys() - args.properties:
                self._compute.delete_flavor_extra_specs_property(
                    flavor.id, key
                )
        args.properties, args.no_property = None, False
        return args


class CreateFlavorValidation(_Validation):
    _specs: Mapping[str, str] | None = None

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        self._specs = None
        if self._applies(parsed_args):
            self._check(parsed_args, parsed_args, {})
            self._specs, parsed_args.properties = parsed_args.properties, None
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        """Write the properties. For this command, cliff passes its table."""
        if self._specs is None:
            return return_code
        shown = dict(zip(*return_code, strict=True))
        try:
            self._write(shown['id'], self._specs, parsed_args.validation)
        except BaseException:
            self._compute.delete_flavor(shown['id'])
            raise
        shown['properties'] = format_columns.DictColumn(dict(self._specs))
        return tuple(shown), tuple(shown.values())
