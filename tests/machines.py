"""A simulated ``/sys`` and ``/dev``, with PCI devices."""

import pathlib
import tempfile
from unittest import mock
import uuid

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
        self._boot_id = self.root / 'boot_id'
        test.enterContext(mock.patch.object(sysfs, 'BOOT_ID', self._boot_id))
        self.reboot()

    def reboot(self):
        self._boot_id.write_text(f'{uuid.uuid4()}\n')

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

    def unplug(self, address):
        """Remove a device. As in sysfs, its inode is not used again."""
        if self.folder(address).exists():
            self.folder(address).rename(self.root / uuid.uuid4().hex)

    def show_serial(self, address, serial, state='live'):
        """Have an NVMe controller read as it may at some moment."""
        controller = self.folder(address) / 'nvme/nvme7'
        (controller / 'serial').write_bytes(serial + b'\n')
        (controller / 'state').write_text(f'{state}\n')

    def link(self, address, name, target):
        link = self.folder(address) / name
        link.unlink(missing_ok=True)
        link.symlink_to(self.sys / target)
