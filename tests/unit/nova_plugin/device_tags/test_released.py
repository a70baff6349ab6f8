"""What the released code stored of a server's devices.

Commit 65c0b3c made the samples in released/, in Nova's functional fixtures
with the domains of the functional tests' definitions.py. It booted a server
with the NIC ``web``, the blank disk ``tmp`` and an untagged one, tagged its
root disk ``system``, attached the volume ``db``, and rebooted it hard.

device-metadata.json is the instance's column of that name, disk-serials.json
our keys in its system metadata, and devices.json the metadata service's list.
devices-1.0.schema.json is that commit's own file.
"""

import base64
import json
import pathlib
import unittest
from unittest import mock
import zlib

import jsonschema
from nova import objects
from nova.virt.libvirt import config

from nova_plugin.device_tags import listing
from nova_plugin.device_tags import serials
from nova_plugin.device_tags import stored
from tests import documents

RELEASED = pathlib.Path(__file__).parents[1] / 'released'
SERVER = '0b5c7e1a-1111-4222-8333-444455556666'


def sample(name):
    return json.loads((RELEASED / name).read_text())


def unpack(metadata):
    packed = metadata.devices[-1].tags[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


class InventoryTest(unittest.TestCase):
    def setUp(self):
        objects.register_all()
        self.metadata = objects.InstanceDeviceMetadata.obj_from_primitive(
            sample('device-metadata.json')
        )
        # What the rows of that server hold.
        self.tags = {
            device['id']: device['tag']
            for device in unpack(self.metadata)['devices']
        }

    def as_version_2(self, content):
        for device in content['devices']:
            del device['tag']
        return content

    def add_unknown_keys(self):
        content = unpack(self.metadata)
        for record in (
            content,
            *content['devices'],
            *(device['location'] for device in content['devices']),
            *content['disks_without_serial'],
        ):
            record['later'] = 1
        packed = base64.b64encode(zlib.compress(json.dumps(content).encode()))
        self.metadata.devices[-1].tags[1] = packed.decode()
        return content

    def test_released_inventory_gives_the_released_list(self):
        inventory = stored.decode(self.metadata).with_tags(self.tags)
        guest_list = listing.GuestList(inventory, self.metadata)
        self.assertEqual(
            sample('devices.json')['devices'],
            guest_list.render('latest', trusted=True),
        )

    def test_released_inventory_is_migrated_whole_and_holds_no_tag(self):
        inventory = stored.decode(self.metadata).with_tags(self.tags)

        written = stored.encode(inventory, None)

        self.assertEqual('outfitter-inventory-2', written.devices[-1].tags[0])
        self.assertEqual(
            self.as_version_2(unpack(self.metadata)), unpack(written)
        )
        self.assertEqual(
            *(
                listing.GuestList(None, metadata).render('latest', True)
                for metadata in (self.metadata, written)
            )
        )

    def test_released_tags_are_known_without_the_database_by_identity(self):
        self.assertEqual(
            ['web', None, 'tmp', None, 'db'],
            [
                device.tag
                for device in stored.devices_as_published(self.metadata)
            ],
        )

    def test_unknown_keys_are_no_obstacle_and_are_written_back(self):
        known = stored.decode(self.metadata)
        content = self.add_unknown_keys()

        self.assertEqual(known, stored.decode(self.metadata))
        written = stored.encode(
            known.with_tags(self.tags), None, self.metadata
        )
        self.assertEqual(self.as_version_2(content), unpack(written))

    def test_unknown_keys_of_a_location_go_when_the_device_leaves_it(self):
        self.add_unknown_keys()
        moved = stored.decode(self.metadata).without_addresses()

        nic, *_ = unpack(stored.encode(moved, None, self.metadata))['devices']

        self.assertEqual(1, nic['later'])
        self.assertIsNone(nic['location']['address'])
        self.assertNotIn('later', nic['location'])


class SchemaTest(unittest.TestCase):
    def test_released_list_is_valid_also_with_unknown_keys(self):
        devices = documents.checked(sample('devices.json')['devices'])
        later = {'devices': [{**device, 'later': 1} for device in devices]}
        for schema in (sample('devices-1.0.schema.json'), documents.SCHEMA):
            jsonschema.validate(later, schema)

    def test_released_schema_is_still_shipped_under_its_name(self):
        self.assertEqual(sample('devices-1.0.schema.json'), documents.SCHEMA)


class SerialTest(unittest.TestCase):
    def test_disk_keeps_its_released_serial_and_other_keys_stay(self):
        stored_keys = {**sample('disk-serials.json'), 'outfitter_later': '1'}
        instance = mock.Mock(uuid=SERVER, system_metadata=dict(stored_keys))
        disks = [config.LibvirtConfigGuestDisk() for _ in range(2)]
        for number, disk in enumerate(disks):
            disk.source_path = f'/instances/{SERVER}/disk.eph{number}'

        serials.apply(None, instance, disks)

        self.assertEqual(
            ['721d289aaaf34742baac', None], [disk.serial for disk in disks]
        )
        self.assertEqual(stored_keys, instance.system_metadata)
