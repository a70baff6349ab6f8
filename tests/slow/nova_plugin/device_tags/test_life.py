"""The documents beside the guest's own sysfs, through a server's life.

Every disk has a size of its own, so the guest can say which is which without
any help from the document.
"""

from concurrent import futures
import dataclasses
import json
import pathlib
import re
import tempfile
import time

from openstack import exceptions

from cloud_sandbox import process
from guest_udev import document
from guest_udev import matching
from guest_udev import sysfs
from tests import documents
from tests import helpers
from tests.system.nova_plugin import base
from tests.system.nova_plugin.device_tags import test_guests

SECTORS_IN_A_GIB = 2**21
ODD = '前端\n\x1b[31m'
# Prints what the tool would read: the links, then the files in hexadecimal.
DUMP_SYSFS = r"""
cd /sys
for path in class/block/* class/net/* class/pci_bus/*; do
    echo link $path $(readlink -f $path)
done
for path in $(find devices -type f -name serial -o -type f -name address \
        -o -name size -o -name port_no -o -name class); do
    echo file $path $(xxd -p $path 2>/dev/null | tr -d '\n')
done
for path in block/*/device/vpd_pg80; do
    echo file $path $(xxd -p $path 2>/dev/null | tr -d '\n')
done
"""


class LifeOfAServer:
    #: The image's properties, and the buses that get a tagged disk.
    IMAGE: dict
    BUSES: tuple
    #: The bus of the volumes, and of the disk that is tagged later.
    BUS: str

    def test_documents_say_what_the_guest_sees(self):
        self.start()
        self.check('boot', self.served(), self.on_drive())

        first, second = self.volumes
        self.attach_volume(first, 'leaves')
        leaving = self.attach_nic('leaves')
        self.attach_volume(second, 'stays')
        self.sizes.update(leaves=first.size, stays=second.size)
        self.macs.update(leaves=leaving.mac_addr, stays=self.race_for('stays'))
        self.await_shell('[ -e /sys/class/net/eth2 ]')
        self.await_disks(volumes=2)
        self.check('attach', self.served_after_a_change())

        self.detach_volume(first)
        self.detach_nic(leaving)
        process.wait_until(
            lambda: 'leaves' not in [device.tag for device in self.devices()],
            'the devices are detached',
        )
        del self.sizes['leaves'], self.macs['leaves']
        self.await_disks(volumes=1)
        self.check('detach', self.served_after_a_change())

        self.retag()
        self.check('retag', self.served_after_a_change())

        serials, files = self.serials(), self.other_files_on_drive()
        for event in (self.hard_reboot, self.resize):
            event()
            self.await_disks(volumes=1)
            self.check(event.__name__, self.served(), self.on_drive())
            self.assertEqual(files, self.other_files_on_drive())
        self.unshelve()
        self.await_disks(volumes=1)
        self.check('unshelve', self.served(), self.on_drive())
        self.assertEqual(serials, self.serials())

    def start(self):
        tiny = self.cloud.image.find_image('tiny')
        image = self.new_image(
            bytes(2**20),
            'ami',
            kernel_id=tiny.kernel_id,
            ramdisk_id=tiny.ramdisk_id,
            os_command_line='console=ttyS0 quiet',
            hw_disk_bus=self.BUS,
            **self.IMAGE,
        )
        # Sizes in GiB, by tag. The root disk has 1, and an untagged one 2.
        self.sizes = {bus: size for size, bus in enumerate(self.BUSES, 3)}
        self.flavors = [
            self.new_flavor(
                {'outfitter:list_untagged_devices': str(asks)}, ephemeral=40
            )
            for asks in (False, True)
        ]
        self.volumes = [self.new_volume(size) for size in (11, 12)]
        self.lists_untagged = False
        self.boot(
            image,
            self.flavors[0],
            [
                base.blank_disk(2, self.BUS),
                *(
                    base.blank_disk(self.sizes[bus], bus, bus)
                    for bus in self.BUSES
                ),
            ],
            config_drive=True,
            admin_password='only-on-the-drive',
        )
        self.macs = {'first': self.port.mac_address}
        self.await_disks(volumes=0)

    def await_disks(self, volumes):
        count = len(self.BUSES) + 2 + volumes
        self.await_shell(f'[ $(ls /sys/block | grep -c ^[sv]d) = {count} ]')

    def race_for(self, tag):
        """Attach three NICs with one tag at once; return the winner's MAC."""
        with futures.ThreadPoolExecutor() as pool:
            tries = [pool.submit(self.attach_nic, tag) for _ in range(3)]
        (won,) = (
            future.result() for future in tries if not future.exception()
        )
        for lost in filter(None, (future.exception() for future in tries)):
            self.assertIsInstance(lost, exceptions.BadRequestException)
        ports = self.cloud.network.ports(device_id=self.server.id)
        self.assertEqual(3, len(list(ports)))
        return won.mac_addr

    def retag(self):
        untagged = next(
            device
            for device in self.devices()
            if device.source == 'ephemeral' and not device.tag
        )
        openstack = ('openstack', '--os-cloud', 'demo', 'server', 'device')
        for verb, device, *tag in (
            ('set', untagged.name, 'later'),
            ('set', self.port.mac_address.upper(), ODD),
            ('unset', self.volumes[1].id),
        ):
            helpers.run(*openstack, verb, self.name, device, '--tag', *tag)
        self.sizes['later'] = 2
        self.macs[ODD] = self.macs.pop('first')
        del self.sizes['stays']
        table = helpers.run(*openstack, 'list', self.name)
        self.assertIn(r'| 前端\n\x1b[31m ', table)
        rows = helpers.run(*openstack, 'list', self.name, '-f', 'json')
        self.assertEqual(
            sorted([*self.sizes, *self.macs]),
            sorted(row['Tag'] for row in json.loads(rows) if row['Tag']),
        )

    def resize(self):
        self.nova.resize_server(self.server, self.flavors[1])
        self.await_server('VERIFY_RESIZE')
        self.nova.confirm_server_resize(self.server)
        self.await_server('ACTIVE')
        self.lists_untagged = True
        self.log_in()

    def unshelve(self):
        self.nova.shelve_server(self.server)
        self.await_server('SHELVED_OFFLOADED')
        self.assertEqual({None}, {device.address for device in self.devices()})
        self.nova.unshelve_server(self.server)
        self.await_server('ACTIVE')
        self.log_in()

    def served(self):
        content = self.shell(
            f'wget -qO- http://169.254.169.254/{test_guests.META_DATA}'
        )
        return document.Origin.METADATA_SERVICE, content

    def served_after_a_change(self):
        # Nova's cache has the document of the last check, for 15 s.
        time.sleep(2)
        return self.served()

    def from_drive(self, command):
        return self.shell(
            f'mount -r /dev/sr0 /mnt && (cd /mnt && {command}) && umount /mnt'
        )

    def on_drive(self):
        return document.Origin.CONFIG_DRIVE, self.from_drive(
            f'cat {test_guests.META_DATA}'
        )

    def other_files_on_drive(self):
        rest = json.loads(self.on_drive()[1])
        del rest['devices']
        self.assertEqual('only-on-the-drive', rest['admin_pass'])
        return rest, self.from_drive(
            'find . -type f ! -name meta_data.json | sort | xargs md5sum'
        )

    def serials(self):
        return {device.id: device.serial for device in self.devices()}

    def copy_of_sysfs(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        root = pathlib.Path(folder).resolve()
        for line in self.shell(DUMP_SYSFS).splitlines():
            kind, name, value = [*line.split(), ''][:3]
            path = root / 'sys' / re.sub('^block/', 'class/block/', name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == 'link':
                (root / value.lstrip('/')).mkdir(parents=True, exist_ok=True)
                path.symlink_to(root / value.lstrip('/'))
            else:
                path.write_bytes(bytes.fromhex(value))
        return root

    def check(self, event, *sources):
        root = self.copy_of_sysfs()
        disks = {
            int((link / 'size').read_text())
            // SECTORS_IN_A_GIB: link.resolve()
            for link in root.glob('sys/class/block/[sv]d?')
        }
        nics = {
            (link / 'address').read_text().strip(): link.resolve()
            for link in root.glob('sys/class/net/eth*')
        }
        truth = {
            ('disk', tag): disks[size] for tag, size in self.sizes.items()
        }
        truth |= {('nic', tag): nics[mac] for tag, mac in self.macs.items()}
        machine = sysfs.Sysfs(root).machine()
        listed = {
            (device.type, device.tag): device
            for device in self.devices()
            if device.tag
        }
        for origin, content in sources:
            with self.subTest(event=event, origin=origin):
                devices = json.loads(content)['devices']
                entries = documents.by_tag(devices)
                self.assertEqual(
                    len(disks | nics) if self.lists_untagged else len(truth),
                    len(devices),
                )
                for key, path in truth.items():
                    self.assert_describes(entries[key], path)
                    for name in ('bus', 'address', 'controller', 'unit'):
                        self.assertEqual(
                            entries[key].get(name), listed[key][name]
                        )
                found = document.parse(content.encode(), origin)
                self.assert_resolves(truth, found, machine)
                # The drive is as new as the power-on.
                if origin == document.Origin.CONFIG_DRIVE:
                    power_on = test_guests.read_power_on(self)
                    self.assertEqual(len(truth), len(power_on.digests))
                    self.assertEqual(
                        set(), test_guests.outdated_tags(power_on, content)
                    )

    def assert_describes(self, entry, path):
        """Assert that an entry's address is in the device's path in sysfs."""
        self.assertIs(True, entry.get('address_trusted'), entry)
        tag = entry['tags'][0]
        bus = tag if tag in self.BUSES else self.BUS
        if bus == 'virtio' or entry['type'] == 'nic':
            bus = 'pci'
        self.assertEqual(bus, entry['bus'])
        self.assertEqual(bus in ('pci', 'ide'), 'address' in entry)
        function = re.findall(r'0000:..:..\..', str(path))[-1]
        self.assertEqual(function, entry.get('controller') or entry['address'])
        if bus == 'scsi':
            self.assertRegex(str(path), rf'/\d+:{entry["unit"]}/block/')
        elif bus == 'usb':
            self.assertRegex(str(path), rf'/\d+-{entry["unit"]}:1.0/')
        elif bus != 'pci':
            (number,) = path.parents[4].glob('ata_port/*/port_no')
            port, _, drive = entry['unit'].partition(':')
            self.assertEqual(int(port) + 1, int(number.read_text()))
            self.assertRegex(str(path), rf'/\d+:0:{drive or 0}:0/block/')
        # Only what is tagged from the start has a serial, or is a volume.
        self.assertEqual(
            entry['type'] == 'disk' and tag != 'later', 'serial' in entry
        )

    def assert_resolves(self, truth, found, machine):
        """Assert that the tool is right by serials, and by addresses too."""
        by_serial = [
            dataclasses.replace(entry, address=None, controller=None)
            if entry.identity
            else entry
            for entry in found.entries
        ]
        by_address = [
            dataclasses.replace(entry, identity=None)
            if set(entry.tags) & set(self.BUSES)
            else entry
            for entry in found.entries
        ]
        for entries in (by_serial, by_address):
            matches = matching.resolve(
                dataclasses.replace(found, entries=tuple(entries)), machine
            )
            self.assertEqual(
                truth,
                {
                    (match.type, match.tag): match.device.path
                    if match.device
                    else match.problem
                    for match in matches
                },
            )


class Q35Test(LifeOfAServer, base.GuestTestCase):
    # Its default SCSI controller brings in a bridge, which shifts the buses.
    IMAGE = {'hw_machine_type': 'q35'}
    BUSES = ('virtio', 'sata', 'scsi', 'usb')
    BUS = 'virtio'


class I440fxTest(LifeOfAServer, base.GuestTestCase):
    IMAGE = {'hw_machine_type': 'pc', 'hw_scsi_model': 'virtio-scsi'}
    BUSES = ('virtio', 'ide', 'sata', 'scsi', 'usb')
    BUS = 'scsi'
