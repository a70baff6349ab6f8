"""What real libvirt does with a definition, and Nova's fixture does not.

A domain keeps its SMBIOS table and its disks' serials, its virtio disks get
addresses, and a new definition takes effect at its next power-on.
"""

from unittest import mock

from lxml import etree
from nova.tests.fixtures import libvirt

_EVENT_ID_REBOOT = 1


class Domain(libvirt.Domain):
    def __init__(self, connection, xml, **options):
        super().__init__(connection, xml, **options)
        self.defined = xml
        #: The definition that each of its QEMU processes was started with.
        self.power_ons = [xml] if self.isActive() else []

    def createWithFlags(self, flags):
        if not self._has_saved_state:
            self.power_ons.append(self.defined)
        super().createWithFlags(flags)

    def XMLDesc(self, flags):
        is_live = self.isActive() and not (
            flags & libvirt.VIR_DOMAIN_XML_INACTIVE
        )
        given = etree.fromstring(
            self.power_ons[-1] if is_live else self.defined
        )
        root = etree.fromstring(super().XMLDesc(flags))
        root.extend(given.findall('sysinfo'))
        for slot, disk in enumerate(root.findall('devices/disk'), 8):
            target = disk.find('target').get('dev')
            disk.extend(
                given.xpath('//disk[target/@dev=$dev]/serial', dev=target)
            )
            etree.strip_elements(disk, 'address')
            etree.SubElement(
                disk,
                'address',
                type='pci',
                domain='0x0000',
                bus='0x00',
                slot=f'{slot:#04x}',
                function='0x0',
            )
        return etree.tostring(root, encoding='unicode')

    def reset_from_inside(self):
        callbacks = self._connection._event_callbacks
        if _EVENT_ID_REBOOT in callbacks:
            callback, opaque = callbacks[_EVENT_ID_REBOOT]
            callback(self._connection, self, opaque)


def keep(test):
    """Use such domains for the rest of a test."""
    define_anew = libvirt.Connection.defineXML

    def define(connection, xml):
        domain = connection._vms.get(etree.fromstring(xml).findtext('name'))
        if domain is None:
            return define_anew(connection, xml)
        domain.defined, domain._def = xml, domain._parse_definition(xml)
        return domain

    test.enterContext(mock.patch.object(libvirt, 'Domain', Domain))
    test.enterContext(
        mock.patch.object(libvirt.Connection, 'defineXML', define)
    )
