"""The ``openstack server device cloud-config`` command."""

import argparse
from typing import Any

from osc_lib.command import command

from guest_udev import settings
from guest_udev.packaging import user_data


class ShowDeviceCloudConfig(command.Command):
    """Print user data that installs outfitter-udev in a guest"""

    auth_required = False

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        settings.add_options(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.app.stdout.write(user_data.render(parsed_args.settings))
