"""Names in a Debian 13 guest, from the udev rules in its SMBIOS table."""

import base64
import json
import pathlib
import re
import shutil
import tempfile

from cloud_sandbox import process
from cloud_sandbox import state
from cloud_sandbox.lab import debian13
from guest_udev import names
from tests import helpers
from tests.system.nova_plugin import base

TREE = state.INSIDE.cache / debian13.FOLDER / debian13.ROOT
ODD = '.. a\n"$(reboot)\'数据 %k $env{MAJOR} \\ *|?'
ROOT, DATABASE, SCRATCH, PARTED = 1, 5, 2, 4


class Debian13TestCase(base.GuestTestCase):
    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory(dir='/var/tmp'))
        )
        self.boots = set()

    def image_of(self, tree, ramdisk, root, **properties):
        disk = self.folder / 'disk'
        helpers.run(
            *('mke2fs', '-qF', '-t', 'ext4', '-L', 'root', '-d', tree),
            *(disk, '900M'),
        )
        kernel = self.new_image((tree / 'vmlinuz').read_bytes(), 'aki')
        return self.new_image(
            disk.read_bytes(),
            'ami',
            kernel_id=kernel.id,
            ramdisk_id=self.new_image(ramdisk.read_bytes(), 'ari').id,
            os_command_line=f'root={root} rw console=ttyS0 quiet',
            **properties,
        )

    def start(self, image, volume_bus='virtio', **options):
        self.flavors = [
            self.new_flavor(ram=ram, ephemeral=SCRATCH + PARTED)
            for ram in (768, 800)
        ]
        volume = {
            'source_type': 'volume',
            'destination_type': 'volume',
            'uuid': self.new_volume(DATABASE).id,
            'disk_bus': volume_bus,
            'boot_index': -1,
            'tag': 'database',
        }
        root = {
            'source_type': 'image',
            'destination_type': 'local',
            'uuid': image.id,
            'boot_index': 0,
            'tag': 'system',
        }
        self.server = self.nova.create_server(
            name=self.name,
            image_id=image.id,
            flavor_id=self.flavors[0].id,
            networks=[{'uuid': self.network.id, 'tag': 'frontend'}],
            block_device_mapping=[
                root,
                base.blank_disk(SCRATCH, tag='scratch'),
                base.blank_disk(PARTED),
                volume,
            ],
            **options,
        )
        self.addCleanup(self.nova.wait_for_delete, self.server, interval=0.5)
        self.addCleanup(self.nova.delete_server, self.server)
        self.await_server('ACTIVE')

    def next_report(self):
        """Return what the guest says in the first boot that is new to us."""
        reports, console = [], ['']

        def has_reported():
            console[0] = self.nova.get_server_console_output(self.server)
            found = re.findall(r'REPORT (\S+) END', console[0]['output'])
            reports[:] = [json.loads(base64.b64decode(text)) for text in found]
            return reports and reports[-1]['boot'] not in self.boots

        try:
            process.wait_until(has_reported, 'it reports', self.PATIENCE, 1)
        except Exception as exc:
            exc.add_note(str(console[0])[-4000:])
            raise
        self.boots.add(reports[-1].pop('boot'))
        return reports[-1]

    def assert_names(
        self, parted=None, nic='frontend', mounts=(DATABASE, SCRATCH), **keys
    ):
        links = dict(zip(('database', 'scratch'), mounts, strict=True))
        links['system'] = ROOT
        if parted:
            links[names.link(parted)] = PARTED
            links[f'{names.link(parted)}-part1'] = 1
        (mac,) = (device.mac for device in self.devices() if device.mac)
        self.assertEqual(
            {
                'links': {
                    f'{folder}/{name}': size
                    for name, size in links.items()
                    for folder in keys.get('folders', ['by-tag'])
                },
                'mounts': dict(zip(('/srv', '/mnt'), mounts, strict=True)),
                'nics': {names.alternative(nic): mac},
                'uses_tool': keys.get('uses_tool', False),
            },
            self.next_report(),
        )

    def device(self, tag):
        return next(device for device in self.devices() if device.tag == tag)

    def reboot(self, kind):
        self.nova.reboot_server(self.server, kind)
        self.await_server('ACTIVE')


class NoToolTest(Debian13TestCase):
    maxDiff = None

    def check_names_through_a_life(self, volume_bus, **properties):
        image = self.image_of(
            TREE, TREE / 'initrd.img', 'LABEL=root', **properties
        )
        self.start(
            image, volume_bus, metadata={'outfitter:udev_rules': 'true'}
        )
        self.assert_names()

        self.device(None).set_tag(self.nova, ODD)
        self.device('frontend').set_tag(self.nova, ODD + '!')
        self.reboot('SOFT')
        self.assert_names(ODD, ODD + '!')

        self.device(ODD).set_tag(self.nova, 'logs')
        self.device(ODD + '!').set_tag(self.nova, 'frontend')
        self.reboot('HARD')
        self.assert_names('logs')

        self.nova.resize_server(self.server, self.flavors[1])
        self.await_server('VERIFY_RESIZE')
        self.nova.confirm_server_resize(self.server)
        self.await_server('ACTIVE')
        self.assert_names('logs')

        self.nova.stop_server(self.server)
        self.await_server('SHUTOFF')
        database, scratch = self.device('database'), self.device('scratch')
        database.set_tag(self.nova, None)
        scratch.set_tag(self.nova, 'database')
        database.set_tag(self.nova, 'scratch')
        self.nova.rebuild_server(self.server, image.id)
        self.await_server('SHUTOFF')
        self.nova.start_server(self.server)
        self.await_server('ACTIVE')
        self.assert_names('logs', mounts=(SCRATCH, DATABASE))

    def test_unmodified_guest_has_its_names_on_i440fx(self):
        self.check_names_through_a_life('virtio', hw_machine_type='pc')

    def test_unmodified_guest_has_its_names_on_q35(self):
        self.check_names_through_a_life(
            'scsi', hw_machine_type='q35', hw_scsi_model='virtio-scsi'
        )


class PackageTest(Debian13TestCase):
    maxDiff = None

    def install_package(self):
        self.tree = self.folder / 'tree'
        helpers.run('cp', '-a', TREE, self.tree)
        helpers.run('outfitter-udev-packages', '--only=deb', self.tree / 'tmp')
        self.in_tree('dpkg -i /tmp/*.deb')

    def in_tree(self, script):
        helpers.run(
            *('unshare', '--mount', 'sh', '-ec'),
            'for part in dev proc sys; do mount --rbind /$part "$0/$part"; '
            'done; env -i PATH=/usr/sbin:/usr/bin chroot "$0" sh -ec "$1"',
            *(self.tree, script),
            timeout=self.PATIENCE,
        )

    def boot_by_tag(self, ramdisk):
        image = self.image_of(
            self.tree,
            self.tree / ramdisk,
            '/dev/disk/by-tag/system',
            **{'outfitter:udev_rules': 'true'},
        )
        shutil.rmtree(self.tree)
        self.start(image)

    def test_root_is_found_by_its_tag_with_initramfs_tools(self):
        self.install_package()
        self.in_tree(
            'mkdir /etc/outfitter-udev; '
            'touch /etc/outfitter-udev/azimuth-names; '
            r"sed -i 's/^udevadm settle/outfitter-udev refresh\n&/' "
            '/etc/rc.local'
        )
        self.boot_by_tag('initrd.img')
        self.assert_names(
            uses_tool=True, folders=['by-tag', 'openstack/by-tag']
        )

    def test_root_is_found_by_its_tag_with_dracut(self):
        self.install_package()
        # systemd would take the rules itself, and hide a fault in the hook.
        self.in_tree(
            'dracut --no-hostonly --omit systemd /boot/dracut '
            '$(ls /usr/lib/modules); dpkg --purge outfitter-udev'
        )
        self.boot_by_tag('boot/dracut')
        self.assert_names()
