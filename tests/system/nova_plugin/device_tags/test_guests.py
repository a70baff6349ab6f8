"""What a real guest is told of its tags at power-on."""

import pathlib
import tempfile

from cloud_sandbox import state
from guest_udev import document
from guest_udev import smbios
from tests import helpers
from tests.system.nova_plugin import base

META_DATA = 'openstack/latest/meta_data.json'
SMBIOS_TABLE = 'sys/firmware/dmi/tables/DMI'


def read_power_on(test):
    """Return what the tool would find in the guest's SMBIOS table."""
    root = pathlib.Path(test.enterContext(tempfile.TemporaryDirectory()))
    table = root / SMBIOS_TABLE
    table.parent.mkdir(parents=True)
    table.write_bytes(bytes.fromhex(test.shell(f'xxd -p /{SMBIOS_TABLE}')))
    return smbios.power_on(root)


def outdated_tags(power_on, content):
    found = power_on.check(
        document.parse(content.encode(), document.Origin.CONFIG_DRIVE)
    )
    return {
        tag for entry in found.entries if entry.outdated for tag in entry.tags
    }


class PowerOnTest(base.GuestTestCase):
    def rename(self, old, new):
        """Change a tag, and return the document from before that."""
        before = self.shell(f'wget -qO- http://169.254.169.254/{META_DATA}')
        (device,) = (device for device in self.devices() if device.tag == old)
        device.set_tag(self.nova, new)
        return before

    def reconnect(self):
        """Plug the guest's new tap, which the userspace datapath misses."""
        self.await_server('ACTIVE')
        tap = f'tap{self.port.id[:11]}'
        ids = helpers.run('ovs-vsctl', 'get', 'Interface', tap, 'external_ids')
        helpers.run('ovs-vsctl', 'del-port', tap)
        helpers.run(
            *('ovs-vsctl', 'add-port', 'br-int', tap),
            *('--', 'set', 'Interface', tap, f'external_ids={ids.strip()}'),
        )
        self.log_in()

    def test_reset_and_soft_reboot_tell_of_a_tag_that_has_changed(self):
        self.boot(
            self.cloud.image.find_image('tiny'),
            self.new_flavor(ephemeral=1),
            [base.blank_disk(1, tag='one')],
        )
        first = read_power_on(self)
        self.nova.suspend_server(self.server)
        self.await_server('SUSPENDED')
        self.nova.resume_server(self.server)
        self.reconnect()
        old = self.rename('one', 'two')
        self.assertEqual(first, read_power_on(self))

        self.reboot_from_inside('reboot -f')
        self.assertEqual({'one'}, outdated_tags(read_power_on(self), old))

        old = self.rename('two', 'three')
        self.nova.reboot_server(self.server, 'SOFT')
        self.reconnect()
        self.assertEqual({'two'}, outdated_tags(read_power_on(self), old))


class DriveFailureTest(base.GuestTestCase):
    def test_guest_starts_with_the_old_drive_if_no_new_one_can_be_made(self):
        self.boot(
            self.cloud.image.find_image('tiny'),
            self.nova.find_flavor('tiny'),
            [],
            config_drive=True,
        )
        folder = state.INSIDE.data / 'nova-compute/instances' / self.server.id
        before = (folder / 'disk.config').read_bytes()
        (folder / 'disk.config.new').mkdir()
        self.devices()[0].set_tag(self.nova, 'changed')

        self.hard_reboot()

        self.assertEqual(before, (folder / 'disk.config').read_bytes())
