"""A Debian guest that gets the guest tool from its cloud-config."""

from cloud_sandbox import image
from cloud_sandbox import state
from cloud_sandbox.lab import debian
from tests import helpers
from tests.system.nova_plugin import base

BY_TAG = '/dev/disk/by-tag'
MOUNTS = f"""\
mounts:
  - [{BY_TAG}/scratch, /srv, auto, defaults]
"""
BOOTCMD = """\
# This replaces the key of the same name that the tool comes with.
bootcmd:
  - echo café >/run/mine
"""


class DebianTestCase(base.GuestTestCase):
    PATIENCE = 900
    HAS_OWN_BOOTCMD = True

    def debian_image(self):
        files = state.INSIDE.cache / debian.FOLDER
        ids = {
            f'{part}_id': self.new_image((files / part).read_bytes(), kind).id
            for part, kind in ((image.KERNEL, 'aki'), (image.RAMDISK, 'ari'))
        }
        return self.new_image(
            (files / debian.DISK).read_bytes(),
            'ami',
            hw_machine_type='q35',
            # Debian's cloud kernel has no driver for SATA.
            hw_cdrom_bus='scsi',
            hw_scsi_model='virtio-scsi',
            os_command_line=debian.COMMAND_LINE,
            **ids,
        )

    def start(self, second_tag=None, **options):
        self.volume = self.new_volume(5)
        self.boot(
            self.debian_image(),
            self.new_flavor(ram=768, ephemeral=5),
            [
                base.blank_disk(2, tag=second_tag),
                base.blank_disk(3, tag='scratch'),
            ],
            helpers.run('openstack', 'server', 'device', 'cloud-config')
            + MOUNTS
            + (BOOTCMD if self.HAS_OWN_BOOTCMD else ''),
            **options,
        )
        self.shell('cloud-init status --wait')
        if self.HAS_OWN_BOOTCMD:
            self.assertEqual('café\n', self.shell('cat /run/mine'))

    def untagged_disk(self):
        return next(
            device
            for device in self.devices()
            if device.source == 'ephemeral' and not device.tag
        )

    def size_in_gib(self, device):
        return int(self.shell(f'blockdev --getsize64 {device}')) / 2**30

    def assert_scratch_is_mounted(self, size=3):
        self.assertEqual(size, self.size_in_gib('$(findmnt -no SOURCE /srv)'))
