"""A simulated ``/sys`` and ``/dev``, with PCI devices."""

import pathlib
import tempfile
from unittest import mock

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import users


class Machine:
    def __init__(self, test):
        self.root = pathlib.Path(
            test.enterContext(tempfile.TemporaryDirectory())
        )
        self.sys, self.dev = self.root / 'sys', self.root / 'dev'
        for folder in (self.sys / 'block', self.dev / 'vfio'):
            folder.mkdir(parents=True)
        test.enterContext(mock.patch.object(sysfs, 'ROOT', self.sys))
        test.enterContext(mock.patch.object(users, 'DEV', self.dev))

    def folder(self, address):
        return self.sys / 'bus/pci/devices' / address

    def plug(self, address, model, serial=None):
        """Add a device: with a serial, an NVMe controller."""
        folder = self.folder(address)
        vendor, product = model.split(':')
        files = {
            'vendor': f'0x{vendor}',
            'device': f'0x{product}',
            'class': '0x010802' if serial else '0x030200',
            'reset': '',
        }
        if serial:
            files['nvme/nvme7/serial'] = f'{serial:20}'
            files['nvme/nvme7/state'] = 'live'
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f'{text}\n')
        return folder

    def link(self, address, name, target):
        link = self.folder(address) / name
        link.unlink(missing_ok=True)
        link.symlink_to(self.sys / target)
