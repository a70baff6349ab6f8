"""A simulated sysfs, and documents to resolve against it."""

import contextlib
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


def write_smbios(root, strings):
    """Write a table as QEMU lays it out, with these OEM strings."""
    table = root / 'sys/firmware/dmi/tables/DMI'
    table.parent.mkdir(parents=True, exist_ok=True)
    table.write_bytes(
        # First a structure with zeros in its fields, and one with no strings.
        b'\x01\x08\x00\x01\x01\x00\x00\x00outfitter:power-on=a serial\0\0'
        + b'\x10\x06\x00\x10\x00\x00\0\0'
        + bytes([11, 5, 0, 14, len(strings)])
        + '\0'.join(strings).encode()
        + b'\0\0\x7f\x04\x00\x7f\0\0'
    )


class TestCase(unittest.TestCase):
    def enterContext(self, manager):
        """Stand in for the method of Python 3.11, as these also run on 3.9."""
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        return stack.enter_context(manager)


class MachineTestCase(TestCase):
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

    def resolve(
        self,
        *devices,
        origin=document.Origin.METADATA_SERVICE,
        check_schema=True,
    ):
        """Return the name of each tag's device, or why it has none."""
        if check_schema:
            documents.checked(list(devices))
        found = matching.resolve(
            document.parse(meta_data(*devices), origin),
            sysfs.Sysfs(self.root).machine(),
        )
        return {
            match.tag: match.device.name if match.device else match.problem
            for match in found
        }
