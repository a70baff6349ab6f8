"""From a libvirt domain to the guest's document.

The system tests compare such addresses with those in real guests.
"""

import unittest

from nova_plugin.device_tags import devices
from nova_plugin.device_tags import domain
from nova_plugin.device_tags import inventory
from nova_plugin.device_tags import rendering
from tests import documents

SERVER = '0b5c7e1a-1111-4222-8333-444455556666'
MAC = 'fa:16:3e:00:00:01'
ROOT = devices.Device('root-id', 'root', 'os', name='/dev/vda')
SCRATCH = devices.Device('scratch-id', 'ephemeral', 'tmp', name='/dev/vdb')


def pci(bus, slot=0, function=0):
    return (
        f'<address type="pci" domain="0x0000" bus="{bus:#04x}" '
        f'slot="{slot:#04x}" function="{function:#x}"/>'
    )


def controller(model, index, address, kind='pci'):
    return (
        f'<controller type="{kind}" index="{index}" model="{model}">{address}'
        f'</controller>'
    )


def disk(image, target, address, bus='virtio', source='file="/data/{}/{}"'):
    return (
        f'<disk device="disk"><source {source.format(SERVER, image)}/>'
        f'<target dev="{target}" bus="{bus}"/>{address}</disk>'
    )


def interface(address, tap='tap0'):
    return (
        f'<interface><mac address="{MAC}"/><target dev="{tap}"/>{address}'
        f'</interface>'
    )


def ports_with_one_mac(*ids):
    return {port_id: devices.Port(MAC, f'tap-{port_id}') for port_id in ids}


def take(recorded, *parts, ports=None, arch='x86_64', untagged=False):
    xml = (
        f'<domain><os><type arch="{arch}"/></os>'
        f'<devices>{"".join(parts)}</devices></domain>'
    )
    return inventory.take(
        'host', recorded, ports or {}, domain.Domain(xml, SERVER), untagged
    )


def published(*args, version='2018-08-27', trusted=True, **options):
    entries = rendering.for_guest(take(*args, **options), version, trusted)
    return documents.checked(entries)


def addresses(*args, **options):
    return {
        entry['tags'][0]: entry.get('address')
        for entry in published(*args, **options)
    }


class AddressTest(unittest.TestCase):
    # libvirt gives the bridge the last index, but the first port.
    Q35 = (
        controller('pcie-root', 0, ''),
        controller('pcie-to-pci-bridge', 4, pci(1)),
        *(
            controller('pcie-root-port', function + 1, pci(0, 2, function))
            for function in (2, 1, 0)
        ),
        disk('disk', 'vda', pci(2)),
        disk('disk.eph0', 'vdb', pci(3)),
    )

    def test_buses_are_numbered_depth_first_as_the_firmware_does(self):
        self.assertEqual(
            {'os': '0000:03:00.0', 'tmp': '0000:04:00.0'},
            addresses([ROOT, SCRATCH], *self.Q35),
        )

    def test_address_that_cannot_be_known_is_left_out(self):
        drive = '<address type="drive" controller="0" unit="1"/>'
        usb = '<address type="usb" bus="0" port="1"/>'
        ccw = '<address type="ccw"/>'
        for reason, bus, arch, parts in (
            ('how aarch64 firmware numbers', 'pci', 'aarch64', self.Q35),
            ('not on PCI', 'none', 's390x', [disk('disk', 'vda', ccw)]),
            (
                'behind a PCI expander bus',
                'pci',
                'x86_64',
                [
                    controller('pci-expander-bus', 1, pci(0, 5)),
                    disk('disk', 'vda', pci(1)),
                ],
            ),
            (
                'driver for lsisas1078',
                'scsi',
                'x86_64',
                [
                    controller('lsisas1078', 0, pci(0, 5), 'scsi'),
                    disk('disk', 'sda', drive, 'scsi'),
                ],
            ),
            (
                '2 usb controllers',
                'usb',
                'x86_64',
                [
                    controller('ich9-ehci1', 0, pci(0, 5, 7), 'usb'),
                    controller('ich9-uhci1', 0, pci(0, 5, 0), 'usb'),
                    disk('disk', 'sda', usb, 'usb'),
                ],
            ),
        ):
            with self.assertLogs(domain.__name__, 'DEBUG') as log:
                self.assertEqual(
                    [{'type': 'disk', 'bus': bus, 'tags': ['os']}],
                    published([ROOT], *parts, arch=arch),
                )
            self.assertRegex(
                log.output[0], f'No address of disk .da is trusted: .*{reason}'
            )

    def test_copy_that_is_never_renewed_trusts_no_address(self):
        (entry,) = published([ROOT], *self.Q35, trusted=False)
        self.assertEqual({'type', 'bus', 'address', 'tags'}, set(entry))


class DiskTest(unittest.TestCase):
    def test_rescue_disk_never_takes_the_root_disks_tag(self):
        self.assertEqual(
            {'os': '0000:00:05.0'},
            addresses(
                [ROOT, SCRATCH],
                disk('disk.rescue', 'vda', pci(0, 4)),
                disk('disk', 'vdb', pci(0, 5)),
            ),
        )

    def test_config_drive_never_takes_the_tag_of_a_volume_to_come(self):
        volume = devices.Device('volume-id', 'volume', 'db', name='/dev/vdb')
        self.assertEqual(
            (), take([volume], disk('disk.config', 'vdb', pci(0, 5))).devices
        )

    def test_local_disks_are_known_on_lvm_and_rbd(self):
        self.assertEqual(
            {'os': '0000:00:04.0', 'tmp': '0000:00:05.0'},
            addresses(
                [ROOT, SCRATCH],
                disk('disk', 'vda', pci(0, 4), source='dev="/dev/vg/{}_{}"'),
                disk('disk.eph0', 'vdb', pci(0, 5), source='name="vms/{}_{}"'),
            ),
        )

    def test_encrypted_disk_is_known(self):
        source = 'dev="/dev/mapper/{}_{}-dmcrypt"'
        self.assertEqual(
            {'os': '0000:00:04.0'},
            addresses([ROOT], disk('disk', 'vda', pci(0, 4), source=source)),
        )

    def test_disk_that_a_resize_added_is_listed_under_its_images_name(self):
        (found,) = take([], disk('disk.local', 'vdb', pci(0, 5))).devices
        self.assertEqual(('disk.local', 'ephemeral'), (found.id, found.source))
        self.assertTrue(inventory.has_no_row(found.id))
        self.assertFalse(inventory.has_no_row(SERVER))

    def test_untagged_disk_is_listed_only_if_asked_for(self):
        untagged = [devices.Device('root-id', 'root')]
        root = disk('disk', 'vda', pci(0, 4))
        self.assertEqual([], published(untagged, root))
        (entry,) = published(untagged, root, untagged=True)
        self.assertNotIn('tags', entry)


class NicTest(unittest.TestCase):
    def nic(self, tag, **keys):
        return devices.Device(tag, 'port', tag, mac=MAC, **keys)

    def test_passed_through_function_has_its_guest_address(self):
        functions = [
            f'<{kind}><source><address domain="0x0000" bus="0x81" slot="0x00" '
            f'function="{number:#x}"/></source>{pci(0, 6 + number)}</{kind}>'
            for number, kind in enumerate(['hostdev', 'interface'])
        ]
        ports = {
            tag: devices.Port(MAC, pci_address=(0, 0x81, 0, function))
            for function, tag in enumerate(['pf', 'vf'])
        }
        self.assertEqual(
            {'pf': '0000:00:06.0', 'vf': '0000:00:07.0'},
            addresses(map(self.nic, ports), *functions, ports=ports),
        )

    def test_ports_with_one_mac_address_are_told_apart_or_not_located(self):
        ports = ports_with_one_mac('a', 'b', 'c')
        self.assertEqual(
            {'a': '0000:00:04.0', 'b': '0000:00:03.0', 'c': None},
            addresses(
                map(self.nic, ports),
                interface(pci(0, 3), 'tap-b'),
                interface(pci(0, 4), 'tap-a'),
                ports=ports,
            ),
        )

    def test_untagged_port_with_a_tagged_ones_mac_address_is_listed(self):
        entries = published(
            [self.nic('a'), devices.Device('b', 'port', mac=MAC)],
            interface(pci(0, 3), 'tap-a'),
            interface(pci(0, 4), 'tap-b'),
            ports=ports_with_one_mac('a', 'b'),
        )
        self.assertEqual(
            [['a'], None], [entry.get('tags') for entry in entries]
        )

    def test_keys_appear_in_the_versions_in_which_nova_has_them(self):
        for version, keys in {
            '2016-06-30': {},
            '2017-02-22': {'vlan': 7},
            '2018-08-27': {'vlan': 7, 'vf_trusted': False},
        }.items():
            self.assertEqual(
                [{'type': 'nic', 'bus': 'none', 'mac': MAC, **keys}],
                published(
                    [devices.Device('a', 'port', mac=MAC, vlan=7)],
                    interface(''),
                    ports={'a': devices.Port(MAC)},
                    version=version,
                ),
            )
