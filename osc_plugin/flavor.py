"""The ``--validation`` option of ``openstack flavor set``."""

import argparse

from cliff import hooks
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions

from osc_plugin import resources


class SetFlavorValidation(hooks.CommandHook):
    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        parser.add_argument(
            '--validation',
            choices=('strict', 'permissive', 'off'),
            help=(
                'How to check the properties: strict refuses unknown keys and '
                'bad values, permissive only bad values, off nothing. A '
                'refusal changes nothing. (Needs Outfitter in Nova.)'
            ),
        )
        return parser

    def get_epilog(self) -> None:
        return None

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        """Write the properties, which stock would do without the mode."""
        if not parsed_args.validation:
            return parsed_args
        compute = self.cmd.app.client_manager.compute  # type: ignore[attr-defined]
        if resources.Versions.discover(compute) is None:
            raise exceptions.CommandError(
                "--validation needs Outfitter, which this cloud's compute "
                'API does not run.'
            )
        if not parsed_args.properties:
            return parsed_args
        flavor = compute.find_flavor(
            parsed_args.flavor, get_extra_specs=True, ignore_missing=False
        )
        try:
            resources.set_extra_specs(
                compute,
                flavor.id,
                parsed_args.properties,
                parsed_args.validation,
            )
        except sdk_exceptions.BadRequestException as exc:
            raise exceptions.CommandError(exc.details) from exc
        # Only now that the new specs are in may the old ones go.
        if parsed_args.no_property:
            for key in flavor.extra_specs.keys() - parsed_args.properties:
                compute.delete_flavor_extra_specs_property(flavor.id, key)
        parsed_args.properties = None
        parsed_args.no_property = False
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: int) -> int:
        return return_code
