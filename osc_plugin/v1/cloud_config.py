"""The ``openstack server device cloud-config`` command."""

import argparse

from osc_lib.command import command

from guest_udev import install


class ShowDeviceCloudConfig(command.Command):
    """Print user data that installs outfitter-udev in a guest"""

    auth_required = False

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.app.stdout.write(install.cloud_config())
