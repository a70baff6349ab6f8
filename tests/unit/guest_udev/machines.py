"""A made-up sysfs, and documents to resolve against it."""

import json
import pathlib
import tempfile
import unittest

from guest_udev import document
from guest_udev import matching
from guest_udev import sysfs
from tests import documents

SERVER = '0b5c7e1a-1111-4222-8333-444455556666'
VOLUME = 'aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee'
MAC = 'fa:16:3e:00:00:01'


def disk(*tags, **keys):
    return {'type': 'disk', 'bus': 'pci', 'tags': list(tags), **keys}


def nic(*tags, mac=MAC, **keys):
    return {**disk(*tags, **keys), 'type': 'nic', 'mac': mac}


def meta_data(*devices, server=SERVER):
    return json.dumps(
        {'uuid': server, 'admin_pass': 'secret', 'devices': devices}
    ).encode()


def slot(number, bus=0):
    return f'0000:{bus:02x}:{number:02x}.0'


class MachineTestCase(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.root = pathlib.Path(folder).resolve()
        self.write('sys/class/pci_bus/0000:00/cpuaffinity', '1')

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f'{text}\n')

    def add(self, path, **attributes):
        """Add a device at a path such as ``vif-0/net/eth0``."""
        folder = pathlib.Path('sys/devices', path)
        for name, text in {'uevent': '', **attributes}.items():
            self.write(folder / name.replace('__', '/'), text)
        subsystem = 'net' if '/net/' in path else 'block'
        link = self.root / 'sys/class' / subsystem / folder.name
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(self.root / folder)

    def virtio_disk(self, name, address, serial=''):
        path = f'pci0000:00/{address}/virtio1/block/{name}'
        self.add(path, serial=serial[:20])

    def virtio_nic(self, name, address, mac=MAC, **attributes):
        path = f'pci0000:00/{address}/virtio0/net/{name}'
        self.add(path, address=mac, **attributes)

    def add_pci_bus(self):
        self.write('sys/class/pci_bus/0000:01/cpuaffinity', '1')

    def resolve(self, *devices, origin=document.SERVICE, stock=False):
        """Return the name of each tag's device, or why it has none."""
        if not stock:
            documents.checked(list(devices))
        found = matching.resolve(
            document.parse(meta_data(*devices), origin),
            sysfs.Sysfs(self.root).machine(),
        )
        return {x.tag: x.device.name if x.device else x.problem for x in found}
