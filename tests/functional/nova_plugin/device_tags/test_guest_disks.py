"""Serials and config drives. The ISO images are real, and libvirt is not."""

import dataclasses
import io
import json
import os
import pathlib
import shutil
from unittest import mock
from xml.etree import ElementTree

import nova.conf
from nova.tests import fixtures as nova_fixtures
from nova.virt import configdrive
from nova.virt.libvirt import host
from nova.virt.libvirt import imagebackend
from oslo_utils.fixture import uuidsentinel
import pycdlib

from nova_plugin.compute import driver
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import stored
from tests import documents
from tests.functional.nova_plugin import base
from tests.functional.nova_plugin.device_tags import tags

META_DATA = 'openstack/latest/meta_data.json'


def spy(test, owner, name):
    calls = mock.Mock(side_effect=getattr(owner, name))
    test.enterContext(
        mock.patch.object(owner, name, lambda *args: calls(*args))
    )
    return calls


class SerialTest(tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        self.defined = spy(self, host.Host, 'write_instance_config')

    def serials(self):
        domain = ElementTree.fromstring(self.defined.call_args.args[1])
        return [
            disk.findtext('serial') for disk in domain.findall('devices/disk')
        ]

    def test_disk_tagged_at_creation_keeps_its_serial_and_no_other_gets_one(
        self,
    ):
        self.boot(nics=['web'], disks=['tmp', None])
        root, tagged, untagged = before = self.serials()
        self.assertEqual((None, 20, None), (root, len(tagged), untagged))

        listed = self.devices()
        self.set_tag(listed['tmp'], None)
        self.set_tag(listed['ephemeral'], 'later')
        self.start_compute('compute2')
        for event in (
            lambda: self._reboot_server(self.server, hard=True),
            lambda: self._rebuild_server(
                self.server, self.server['image']['id']
            ),
            self.migrate,
        ):
            self.defined.reset_mock()
            event()
            self.assertEqual(before, self.serials())

    def test_server_from_before_the_plugin_gets_no_serial(self):
        with mock.patch.object(driver.serials, 'apply'):
            self.boot(nics=['web'], disks=['tmp'])
        self._reboot_server(self.server, hard=True)
        self.assertEqual([None, None], self.serials())

    def test_disk_on_rbd_gets_no_serial(self):
        on_file = nova_fixtures.LibvirtImageBackendFixture._fake_libvirt_info

        def on_rbd(*args, **kwargs):
            info = on_file(*args, **kwargs)
            folder, name = info.source_path.split('/')[-2:]
            info.source_type, info.source_protocol = 'network', 'rbd'
            info.source_path, info.source_name = None, f'vms/{folder}_{name}'
            return info

        self.enterContext(
            mock.patch.object(
                nova_fixtures.LibvirtImageBackendFixture,
                '_fake_libvirt_info',
                on_rbd,
            )
        )
        self.enterContext(
            mock.patch.object(
                driver.LibvirtDriver,
                '_get_instance_disk_info_from_config',
                return_value=[],
            )
        )
        self.boot(nics=['web'], disks=['tmp'])
        self.assertEqual([None, None], self.serials())


class ConfigDriveTest(tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        if not shutil.which('genisoimage'):
            self.skipTest('genisoimage is not installed')
        self.instances = pathlib.Path(nova.conf.CONF.instances_path)
        images = nova_fixtures.LibvirtImageBackendFixture(exists=self.exists)
        # The rest of that fixture is in place, and cannot be set up twice.
        self.enterContext(
            mock.patch.object(
                imagebackend.Backend,
                'backend',
                lambda *args, **kwargs: images._mock_backend(*args, **kwargs),
            )
        )
        self.made = spy(self, configdrive.ConfigDriveBuilder, 'make_drive')
        self.enterContext(
            mock.patch.object(
                driver.LibvirtDriver, '_create_image', self.make_folder
            )
        )

    def make_folder(self, context, instance, *args, **kwargs):
        (self.instances / instance.uuid).mkdir(exist_ok=True)
        return False, False

    def exists(self, name):
        found = any(self.instances.glob(f'*/{name}'))
        return found or not name.startswith('disk.config')

    @property
    def drive(self):
        return self.instances / self.server['id'] / 'disk.config'

    def files(self):
        iso, files = pycdlib.PyCdlib(), {}
        iso.open_fp(io.BytesIO(self.drive.read_bytes()))
        for folder, _, names in iso.walk(joliet_path='/'):
            for path in (os.path.join(folder, name) for name in names):
                with iso.open_file_from_iso(joliet_path=path) as file:
                    files[path[1:]] = file.read()
        return files

    def entries(self, files):
        return documents.by_tag(json.loads(files[META_DATA])['devices'])

    def boot_and_retag(self, **options):
        self.boot(nics=['web'], config_drive=True, **options)
        self.set_tag(self.devices()['web'], 'front')

    def assert_not_renewed(self, event):
        self.made.reset_mock()
        event()
        self.made.assert_not_called()

    def test_start_renews_the_devices_and_keeps_all_else(self):
        self.api.microversion = '2.56'
        self.boot(
            nics=['web'],
            config_drive=True,
            adminPass='secret',
            personality=[{'path': '/etc/motd', 'contents': 'aGVsbG8='}],
        )
        self.api.microversion = self.microversion
        self.drive.chmod(0o640)
        before, old = self.files(), self.drive.open('rb')
        self.addCleanup(old.close)
        self.set_tag(self.devices()['web'], 'front')
        self.assertEqual(before, self.files())

        self._stop_server(self.server)
        self._start_server(self.server)

        after = self.files()
        self.assertEqual(self.served(), self.entries(after))
        self.assertIs(
            True, self.entries(after)['nic', 'front']['address_trusted']
        )
        self.assertIn(b'hello', after.values())
        self.assertIn(b'"admin_pass": "secret"', after[META_DATA])
        self.assertEqual(
            before,
            {
                name: content.replace(b'"front"', b'"web"')
                for name, content in after.items()
            },
        )
        self.assertEqual(0o100640, self.drive.stat().st_mode)
        self.assertNotEqual(
            os.fstat(old.fileno()).st_ino, self.drive.stat().st_ino
        )

    def test_debug_log_has_no_password_or_user_data(self):
        log = self.debug_log()
        self.boot_and_retag(adminPass='hunter2', user_data='c3dvcmRmaXNo')
        self._reboot_server(self.server, hard=True)
        self.served()

        self.assertIn(b'hunter2', self.files()[META_DATA])
        self.assertIn(b'swordfish', self.files().values())
        self.assertIn("power-on confirms the tags ['front']", log.output)
        self.assertNotRegex(log.output, 'hunter2|swordfish|c3dvcmRmaXNo')

    def test_cold_migration_renews_the_devices(self):
        self.boot_and_retag()
        self.start_compute('compute2')
        self.migrate()
        self.assertEqual({('nic', 'front')}, set(self.entries(self.files())))

    def test_failure_keeps_the_old_drive_and_the_guest_starts(self):
        self.boot_and_retag()
        before = self.drive.read_bytes()

        def fill_the_disk(builder, path):
            pathlib.Path(path).write_bytes(b'half')
            raise OSError('No space left on device')

        self.made.side_effect = fill_the_disk
        self._reboot_server(self.server, hard=True)

        self.assertEqual(before, self.drive.read_bytes())
        self.assertEqual(
            [self.drive], list(self.instances.glob('*/disk.conf*'))
        )
        self.assertIn('with an old list', self.stdlog.logger.output)

    def test_guest_that_resumes_or_migrates_live_keeps_its_drive(self):
        defined = spy(self, host.Host, 'write_instance_config')
        self.boot_and_retag()
        self._suspend_server(self.server)
        self.assert_not_renewed(lambda: self._resume_server(self.server))

        moving = mock.Mock(uuid=self.server['id'], task_state='migrating')
        self.assert_not_renewed(
            lambda: self.computes['compute1'].driver._create_guest(
                None, defined.call_args.args[1], moving, power_on=False
            )
        )
        self.assertNotIn('with an old list', self.stdlog.logger.output)

    def test_guest_starts_even_if_its_devices_cannot_be_stored(self):
        self.boot_and_retag()
        with mock.patch.object(stored, 'save', side_effect=TimeoutError):
            self._stop_server(self.server)
            self.assert_not_renewed(lambda: self._start_server(self.server))
        self.assertIn('with an old list', self.stdlog.logger.output)

    def test_drive_is_written_anew_even_with_no_devices(self):
        self.boot(nics=[None], config_drive=True)
        before = self.drive.stat().st_ino
        self._reboot_server(self.server, hard=True)
        self.assertNotEqual(before, self.drive.stat().st_ino)

    def test_drive_that_a_guest_has_forged_is_not_copied(self):
        self.boot_and_retag()
        genuine = self.drive.read_bytes()
        # A name of the same length keeps the image valid.
        for name in (b'../../../escape.x', b'.etwork_data.json'):
            forged = genuine.replace(b'network_data.json', name)
            self.drive.write_bytes(forged)
            self.assert_not_renewed(
                lambda: self._reboot_server(self.server, hard=True)
            )
            self.assertEqual(forged, self.drive.read_bytes())

    def assert_untrusted_and_never_touched(self):
        log = self.debug_log()
        self.boot_and_retag()
        self.assertIn('No address on the config drive is trusted', log.output)
        files = dict(self.made.call_args.args[0].mdfiles)
        nic = self.entries(files)['nic', 'web']
        self.assertEqual('0000:00:03.0', nic['address'])
        self.assertNotIn('address_trusted', nic)
        self.assert_not_renewed(
            lambda: self._reboot_server(self.server, hard=True)
        )

    def test_vfat_drive_is_never_trusted_or_read(self):
        def format_disk(builder, path):
            with open(path, 'wb') as file:
                file.truncate(configdrive.CONFIGDRIVESIZE_BYTES)

        self.flags(config_drive_format='vfat')
        self.made.side_effect = format_disk
        opened = spy(self, pycdlib.PyCdlib, 'open_fp')
        self.assert_untrusted_and_never_touched()

        self.flags(config_drive_format='iso9660')
        self._reboot_server(self.server, hard=True)
        opened.assert_not_called()

    def test_rbd_drive_is_never_trusted_or_imported_again(self):
        self.enterContext(
            mock.patch.object(
                driver.LibvirtDriver,
                '_get_disk_config_image_type',
                return_value='rbd',
            )
        )
        self.assert_untrusted_and_never_touched()
        self.assertFalse(self.drive.exists())


class StoredTest(base.NovaTestCase):
    def test_inventory_of_256_disks_fits_the_column_and_comes_back_whole(self):
        disk = devices.Device(
            '',
            'volume',
            location=devices.Location('scsi', None, '0000:00:04.0'),
        )
        ids = [
            getattr(uuidsentinel, f'volume{number}') for number in range(256)
        ]
        inventory = devices.Inventory(
            'host',
            tuple(
                dataclasses.replace(disk, id=volume_id, serial=volume_id)
                for volume_id in ids
            ),
            True,
            (devices.Location('pci', '0000:00:05.0'),),
        )

        metadata = stored.encode(inventory, None)

        self.assertLess(len(metadata._to_json()), 2**16 / 4)
        self.assertEqual(inventory, stored.decode(metadata))
