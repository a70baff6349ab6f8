"""The tool's settings. Each is on if its file exists."""

from __future__ import annotations

import argparse
import enum
import pathlib


class Setting(enum.Enum):
    OPENSTACK_GUEST = 'openstack-guest'
    AZIMUTH_NAMES = 'azimuth-names'

    @property
    def path(self) -> str:
        return f'etc/outfitter-udev/{self.value}'

    def is_on(self, root: pathlib.Path) -> bool:
        return (root / self.path).exists()


_HELP = {
    Setting.OPENSTACK_GUEST: (
        'take the machine for an OpenStack guest, though its firmware does '
        'not say so'
    ),
    Setting.AZIMUTH_NAMES: (
        'also give disks /dev/disk/openstack/by-tag/TAG and OPENSTACK_TAG'
    ),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add an option for each setting. They are collected in ``settings``."""
    for setting, text in _HELP.items():
        parser.add_argument(
            f'--{setting.value}',
            dest='settings',
            action='append_const',
            const=setting,
            default=[],
            help=text,
        )
