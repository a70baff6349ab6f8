"""The credentials for a guest with no tool. The slow tier runs them."""

import base64
import fnmatch
import re
import unittest

import hypothesis
from hypothesis import strategies

from guest_udev import names
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import domain
from nova_plugin.device_tags import inventory
from nova_plugin.device_tags import rendering
from nova_plugin.device_tags import smbios
from nova_plugin.device_tags import udev_rules
from tests.unit.guest_udev import machines
from tests.unit.nova_plugin.device_tags.test_smbios import disk
from tests.unit.nova_plugin.device_tags.test_smbios import nic
from tests.unit.nova_plugin.device_tags.test_smbios import QEMU_TABLE_LIMIT

DOMAIN = '<domain><sysinfo type="smbios"/></domain>'


def serial(number):
    return f'{number:020x}'


def rules_for(*attached):
    strings = smbios.with_rules([], attached)
    return smbios.rules_in(smbios.with_oem_strings(DOMAIN, strings))


def strings_for(attached):
    strings = smbios.with_rules(smbios.oem_strings('1', attached), attached)
    entries = rendering.for_guest(
        devices.Inventory('host', tuple(attached)), '2018-08-27', True
    )
    return smbios.with_list(strings, machines.SERVER, entries)


class RulesTest(unittest.TestCase):
    def test_pattern_fits_the_identity_on_each_bus(self):
        volume, port = rules_for(disk('a', 4, machines.VOLUME), nic('a', 3))
        short = machines.VOLUME[:20]
        infiniband = (
            '80:00:02:08:fe:80' + ':00' * 6 + ':fa:16:3e:ff:fe:00:00:01'
        )
        for rule, text, fits in (
            (volume, short, True),
            (volume, f'0QEMU_QEMU_HARDDISK_{machines.VOLUME}', True),
            (volume, short[:-1] + '0', False),
            (port, machines.MAC, True),
            (port, infiniband, True),
            (port, 'fa:16:3e:00:00:02', False),
        ):
            self.assertEqual(
                fits,
                any(fnmatch.fnmatch(text, p) for p in rule.pattern.split('|')),
                text,
            )

    def test_doubtful_device_or_tag_gets_no_rule(self):
        rules = rules_for(
            disk('no serial', 1),
            disk('odd serial', 2, '", RUN+="/sbin/reboot", A="'),
            disk('alike', 3, serial(1) + 'a'),
            disk(None, 4, serial(1) + 'b'),
            disk('twice', 5, serial(2)),
            disk('twice', 6),
            nic('same mac', 7),
            nic(None, 8),
            disk('sure', 9, serial(3)),
        )
        self.assertEqual(['sure'], [rule.name for rule in rules])

    @hypothesis.given(strategies.text(min_size=1, max_size=60))
    def test_tag_is_only_ever_text_in_one_line(self, tag):
        attached = [disk(tag, 4, serial(1)), nic(tag, 3)]
        text = udev_rules.render(attached, 10_000)
        empty = udev_rules.render([], 10_000)
        added = [line for line in text.split('\n') if line not in empty]
        self.assertEqual(2, len(added))
        for line in added:
            values = re.findall(r'\}="(.*?)"(?:, |$)', line)
            self.assertEqual(names.link(tag), values[0])
            self.assertNotRegex(''.join(values), r'["$%\s/]|\\(?!x)')
        self.assertEqual(
            f'*{serial(1)}*',
            udev_rules.holder(rules_for(*attached), devices.DISK, tag),
        )

    def test_table_fits_however_many_tags_there_are(self):
        for count, tag in ((30, '{}'), (200, '{}'), (5000, '{:"<60}')):
            attached = [
                disk(tag.format(number), 4, serial(number))
                for number in range(count)
            ]
            strings = strings_for(attached)
            self.assertLess(sum(map(len, strings)), QEMU_TABLE_LIMIT * 2 / 3)
            rules = smbios.rules_in(smbios.with_oem_strings(DOMAIN, strings))
            self.assertGreaterEqual(len(rules), count if count < 5000 else 50)
            # A part of the list could hide that two devices share a tag.
            self.assertEqual(count == 30, 'outfitter.devices' in strings[-1])

    def test_credentials_go_when_the_server_no_longer_asks(self):
        strings = strings_for([disk('db', 4, serial(1))])
        self.assertIn(b'"db"', base64.b64decode(strings[-1].partition('=')[2]))
        xml = smbios.with_oem_strings(DOMAIN, strings)
        self.assertNotIn('systemd', smbios.with_oem_strings(xml, strings[:2]))


class LunTest(unittest.TestCase):
    def test_lun_is_not_among_the_disks_that_are_known_by_their_place(self):
        disks = ''.join(
            f'<disk device="{kind}"><target dev="vd{slot}" bus="virtio"/>'
            f'<address type="pci" domain="0" bus="0" slot="{slot}" '
            f'function="0"/></disk>'
            for slot, kind in enumerate(['disk', 'lun'], 4)
        )
        guest = domain.Domain(
            f'<domain><os><type arch="x86_64" machine="pc"/></os>'
            f'<devices>{disks}</devices></domain>',
            'id',
        )
        taken = inventory.take('host', [], {}, guest, False)
        self.assertEqual(
            [machines.slot(4)],
            [place.position for place in taken.disks_without_serial],
        )
