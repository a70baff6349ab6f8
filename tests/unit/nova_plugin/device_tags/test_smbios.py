"""The host's OEM strings, and what the guest tool makes of them."""

import dataclasses
from xml.etree import ElementTree

from guest_udev import document
import guest_udev.smbios
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import domain
from nova_plugin.device_tags import inventory
from nova_plugin.device_tags import rendering
from nova_plugin.device_tags import smbios
from tests.unit.guest_udev import machines

QEMU_TABLE_LIMIT = 65535


def at(slot):
    return devices.Location('pci', machines.slot(slot))


def disk(tag, slot, serial=None):
    return devices.Device('', 'volume', tag, serial=serial, location=at(slot))


def nic(tag, slot, mac=machines.MAC):
    return devices.Device('', 'port', tag, mac=mac, location=at(slot))


class DigestTest(machines.MachineTestCase):
    def outdated(self, listed, at_power_on):
        """Return the tags of a list that the guest tool would not use."""
        machines.write_smbios(self.root, smbios.oem_strings('1', at_power_on))
        entries = rendering.for_guest(
            devices.Inventory('host', tuple(listed)), '2018-08-27', True
        )
        found = guest_udev.smbios.power_on(self.root).check(
            document.parse(
                machines.meta_data(*entries),
                document.Origin.CONFIG_DRIVE,
            )
        )
        return [
            tag
            for entry in found.entries
            if entry.outdated
            for tag in entry.tags
        ]

    def test_every_kind_of_unchanged_device_is_confirmed(self):
        on_scsi = devices.Location('scsi', None, machines.slot(9), '0:0:1')
        found = [
            nic('db', 3, machines.MAC.upper()),
            disk('db', 4, machines.VOLUME),
            disk('"数据" <&\n', 5),
            dataclasses.replace(disk('scsi', 6), location=on_scsi),
            dataclasses.replace(disk('ccw', 7), location=devices.Location()),
            disk(None, 8),
        ]
        self.assertEqual([], self.outdated(found, found))

    def test_new_address_outdates_only_a_device_that_has_nothing_else(self):
        self.assertEqual(
            ['tmp'],
            self.outdated(
                [nic('web', 3), disk('db', 4, 'a'), disk('tmp', 5)],
                [nic('web', 6), disk('db', 7, 'a'), disk('tmp', 8)],
            ),
        )

    def test_tag_that_moved_between_nics_with_one_address_is_outdated(self):
        before = [nic('web', 3), nic(None, 4)]
        self.assertEqual([], self.outdated(before, before))
        self.assertEqual(
            ['web'], self.outdated(before, [nic(None, 3), nic('web', 4)])
        )

    def test_table_fits_however_many_tags_there_are(self):
        found = [
            disk(f'{number:60}', 4, str(number)) for number in range(5000)
        ]
        size = sum(map(len, smbios.oem_strings('1', found)))
        self.assertLess(size, QEMU_TABLE_LIMIT / 3)


class StoredInventoryTest(machines.MachineTestCase):
    def test_only_a_unique_serial_or_mac_that_remains_is_recognized(self):
        disks = ''.join(
            f'<disk><target dev="vda" bus="virtio"/><serial>{serial}</serial>'
            f'</disk>'
            for serial in ('kept', 'was twice', 'is twice', 'is twice')
        )
        guest = domain.Domain(
            f'<domain><devices>{disks}<interface>'
            f'<mac address="{machines.MAC}"/></interface></devices></domain>',
            'id',
        )
        kept = [nic('web', 3, machines.MAC.upper()), disk('db', 4, 'kept')]
        others = [
            disk('a', 5, 'was twice'),
            disk(None, 6, 'was twice'),
            disk('b', 7, 'is twice'),
            disk('c', 8, 'gone'),
            disk('d', 9),
        ]
        self.assertEqual(kept, inventory.recognize(kept + others, guest))


class DefinitionTest(machines.MachineTestCase):
    def test_our_strings_are_replaced_and_all_else_stays(self):
        metadata = '<metadata><nova:instance xmlns:nova="urn:n"/></metadata>'
        xml = smbios.with_oem_strings(
            f'<domain>{metadata}<sysinfo type="smbios"><oemStrings>'
            f'<entry>theirs</entry><entry>outfitter:old</entry>'
            f'</oemStrings></sysinfo></domain>',
            ['outfitter:new'],
        )

        entries = ElementTree.fromstring(xml).iter('entry')
        self.assertEqual(
            ['theirs', 'outfitter:new'], [entry.text for entry in entries]
        )
        self.assertIn(metadata, xml)

    def test_guest_without_a_table_gets_none(self):
        self.assertIsNone(smbios.with_oem_strings('<domain/>', ['a']))
