"""The tool in a Debian guest, under real udev, systemd and cloud-init."""

import json
import shlex

from guest_udev import names
from tests import documents
from tests.slow import debian_guest

BY_TAG = debian_guest.BY_TAG
RESET = 'echo b >/proc/sysrq-trigger'
ODD = '.. a\n"$(reboot)\'数据'


class DebianTest(debian_guest.DebianTestCase):
    def assert_nic(self, tag, mac):
        name = shlex.quote(names.alternative(tag))
        (nic,) = json.loads(self.shell(f'ip -json link show dev {name}'))
        self.assertEqual(mac, nic['address'])
        return nic['ifname']

    def found_by_udevadm(self, tag):
        paths = self.shell(
            f'udevadm trigger -nv --property-match=OUTFITTER_TAG={tag}'
        )
        return {path.rpartition('/')[2] for path in paths.split()}

    def test_links_follow_the_tags_with_the_metadata_service_alone(self):
        self.start()
        self.assert_scratch_is_mounted()
        self.assert_nic('first', self.port.mac_address)

        self.attach_volume(self.volume, 'db')
        nic = self.attach_nic('db')
        self.await_shell(f'[ -b {BY_TAG}/db ] && ip link | grep -q tag-db')
        self.assertEqual(5, self.size_in_gib(f'{BY_TAG}/db'))
        self.assertEqual(
            {'vdd', self.assert_nic('db', nic.mac_addr)},
            self.found_by_udevadm('db'),
        )
        self.shell(f'echo ,1G | sfdisk -q {BY_TAG}/db')
        self.await_shell(f'[ -b {BY_TAG}/db-part1 ]')

        for device in self.devices():
            if device.tag == 'db':
                device.set_tag(self.nova, ODD)
        self.untagged_disk().set_tag(self.nova, 'db')
        # Over IPv6, as this leaves no way to the IPv4 address.
        self.shell('sleep 2; ip route replace prohibit 169.254.169.254')
        self.shell('outfitter-udev refresh')
        odd = names.link(ODD)
        self.assertEqual(
            {'scratch', 'db', odd, f'{odd}-part1'},
            set(self.shell(f'ls -A {BY_TAG}').split()),
        )
        self.assertEqual(2, self.size_in_gib(f'{BY_TAG}/db'))
        self.assertEqual(1, self.size_in_gib(f"'{BY_TAG}/{odd}-part1'"))
        self.assert_nic(ODD, nic.mac_addr)
        used = json.loads(self.shell('cat /run/outfitter-udev/document.json'))
        documents.checked(used['devices'])
        self.assertEqual({'vdb'}, self.found_by_udevadm('db'))
        self.assertNotIn('tag-db', self.shell('ip link'))

        self.detach_volume(self.volume)
        self.await_shell(f'[ $(ls -A {BY_TAG} | wc -l) = 2 ]')

        # The second NIC now moves every disk, and fstab waits for no network.
        self.shell('sync')
        self.hard_reboot()
        self.assert_scratch_is_mounted()
        self.await_shell(f'[ -b {BY_TAG}/db ]')
        self.assertEqual(2, self.size_in_gib(f'{BY_TAG}/db'))
        self.assert_mounted_before_the_network()

    def assert_mounted_before_the_network(self):
        mounted, online = (
            int(
                self.shell(f'systemctl show -P {key}TimestampMonotonic {unit}')
            )
            for key, unit in (
                ('ActiveEnter', 'srv.mount'),
                ('InactiveExit', 'networking.service'),
            )
        )
        self.assertLess(0, mounted)
        self.assertLess(mounted, online)

    def test_links_follow_the_tags_with_the_config_drive_alone(self):
        self.start(config_drive=True)
        self.assert_scratch_is_mounted()
        self.shell(
            'echo RestrictAddressFamilies=AF_UNIX AF_NETLINK '
            '>>/etc/systemd/system/outfitter-udev.service'
        )
        self.nova.stop_server(self.server)
        self.await_server('SHUTOFF')

        self.attach_nic('second')
        self.untagged_disk().set_tag(self.nova, 'later')
        self.nova.start_server(self.server)
        self.await_server('ACTIVE')
        self.log_in()

        self.assert_scratch_is_mounted()
        self.assertEqual(2, self.size_in_gib(f'{BY_TAG}/later'))
        self.assertIn(
            'From the config drive', self.shell('outfitter-udev list')
        )

    def await_the_last_refresh(self):
        self.await_shell('! systemctl -q is-active outfitter-udev')

    def swap_tags(self):
        disks = {device.tag: device for device in self.devices()}
        disks['scratch'].set_tag(self.nova, None)
        disks['spare'].set_tag(self.nova, 'scratch')
        disks['scratch'].set_tag(self.nova, 'spare')

    def test_reboot_mounts_the_disk_that_has_the_tag_before_the_network(self):
        self.start(second_tag='spare')
        self.await_the_last_refresh()
        self.swap_tags()

        for command in ('systemctl reboot', RESET):
            self.reboot_from_inside(command)
            self.assert_scratch_is_mounted(size=2)
            self.assert_mounted_before_the_network()

    def test_tag_that_moved_unseen_waits_for_the_metadata_service(self):
        self.start(second_tag='spare')
        self.shell(
            "sed -i '/by-tag/s/defaults/nofail,x-systemd.device-timeout=0/' "
            '/etc/fstab; sync'
        )
        self.nova.stop_server(self.server)
        self.await_server('SHUTOFF')
        self.swap_tags()
        self.nova.start_server(self.server)
        self.await_server('ACTIVE')
        self.log_in()

        self.await_shell('mountpoint -q /srv')
        self.assert_scratch_is_mounted(size=2)

        self.await_the_last_refresh()
        self.swap_tags()
        self.reboot_from_inside(RESET)

        self.await_shell('mountpoint -q /srv')
        self.assert_scratch_is_mounted(size=3)
