"""The links that a boot has before its network is up, after a tag has moved.

The tests make the host's digests themselves, as the manual describes them.
"""

import base64
import hashlib
import json
import shutil
import uuid

from tests.unit.guest_udev import machines
from tests.unit.guest_udev import test_refresh

SERIALS = {
    'vdb': machines.VOLUME,
    'vdc': 'cccccccc-bbbb-4ccc-8ddd-eeeeeeeeeeee',
    'vdd': 'dddddddd-bbbb-4ccc-8ddd-eeeeeeeeeeee',
}
BEFORE = {'db': 'vdb', 'logs': 'vdd'}
AFTER = {'db': 'vdc', 'logs': 'vdd'}
UNMOVED = {'logs': 'vdd'}


def listing(tags):
    return machines.meta_data(
        *(machines.disk(tag, serial=SERIALS[tags[tag]]) for tag in tags)
    )


class PowerOnTest(test_refresh.RefreshTestCase):
    def setUp(self):
        super().setUp()
        self.virtio_disk('vdc', machines.slot(6), SERIALS['vdc'])
        self.virtio_disk('vdd', machines.slot(7), SERIALS['vdd'])
        self.power_on(BEFORE)
        self.assertEqual(BEFORE, self.links_with(listing(BEFORE)))

    def apply(self, matches, azimuth):
        self.links = {
            match.tag: match.device.name for match in matches if match.device
        }

    def power_on(self, tags, listed=None):
        digests = []
        for tag, disk in tags.items():
            fields = json.dumps(['disk', tag, SERIALS[disk]])
            digests.append(hashlib.sha256(fields.encode()).hexdigest()[:16])
        credential = 'io.systemd.credential.binary:outfitter.devices'
        machines.write_smbios(
            self.root,
            [
                *([f'{credential}={listed}'] if listed else []),
                "somebody else's string",
                f'outfitter:power-on={uuid.uuid4()}',
                f'outfitter:tag-digests={" ".join(digests)}',
            ],
        )

    def links_with(self, served):
        self.served = served
        self.command('refresh')
        return self.links

    def links_at_boot(self):
        self.reboot()
        return self.links_with(None)

    def test_unchanged_tags_have_their_links_after_a_reset_or_a_power_on(self):
        self.assertEqual(BEFORE, self.links_at_boot())
        self.power_on(BEFORE)
        self.assertEqual(BEFORE, self.links_at_boot())

    def test_list_in_smbios_has_a_moved_tag_before_any_network_or_drive(self):
        self.write_drive(listing(BEFORE))
        self.power_on(AFTER, base64.b64encode(listing(AFTER)).decode())

        self.assertEqual(AFTER, self.links_at_boot())

        self.assertEqual(0, self.command('refresh')[0])
        self.assertIn('From the SMBIOS table.', self.command('list')[1])

    def test_copy_from_this_power_on_is_newer_than_the_list_in_smbios(self):
        self.power_on(UNMOVED, base64.b64encode(listing(UNMOVED)).decode())
        self.assertEqual(UNMOVED, self.links_at_boot())
        self.assertEqual(AFTER, self.links_with(listing(AFTER)))
        self.assertEqual(AFTER, self.links_at_boot())

    def test_malformed_list_in_smbios_is_reported_and_passed_over(self):
        for listed in ('abcde', 'abcd'):
            self.power_on(BEFORE, listed)
            self.reboot()
            self.assertIn('SMBIOS table', self.command('refresh')[2][0])
            self.assertEqual(BEFORE, self.links)

    def test_guest_with_no_dmi_can_say_that_it_is_on_openstack(self):
        shutil.rmtree(self.root / 'sys/class/dmi')
        shutil.rmtree(self.root / 'sys/firmware')
        self.reboot()
        self.served = listing(AFTER)
        status, _, (message,) = self.command('refresh')
        self.assertEqual((1, None), (status, self.links))

        self.write(message.rpartition(' /')[2].rstrip('.'), '')

        self.assertEqual(AFTER, self.links_with(listing(AFTER)))
        self.assertEqual(AFTER, self.links_at_boot())

    def test_tag_that_moved_while_stopped_alone_waits_for_the_service(self):
        self.power_on(AFTER)

        self.assertEqual(UNMOVED, self.links_at_boot())

        self.assertIn('none: it may have moved', self.command('list')[1])
        self.assertEqual(UNMOVED, self.links_at_boot())
        self.assertEqual(AFTER, self.links_with(listing(AFTER)))
        self.assertEqual(AFTER, self.links_at_boot())

    def test_server_whose_tags_were_all_removed_has_no_links(self):
        self.power_on({})
        self.assertEqual({}, self.links_at_boot())

    def test_drive_that_is_never_renewed_does_not_name_the_old_disk(self):
        self.write_drive(listing(BEFORE))
        (self.root / 'etc/outfitter-udev/document.json').unlink()
        self.assertEqual(BEFORE, self.links_at_boot())

        self.power_on(AFTER)

        self.assertEqual(UNMOVED, self.links_at_boot())

    def test_shutdown_keeps_the_new_tags_and_moves_no_link(self):
        self.served = listing(AFTER)

        self.assertEqual((0, '', []), self.command('refresh', '--shutdown'))

        self.assertEqual(BEFORE, self.links)
        # The table is that of the last power-on, and so older than the copy.
        self.assertEqual(AFTER, self.links_at_boot())
        self.power_on(AFTER)
        self.assertEqual(AFTER, self.links_at_boot())

    def test_shutdown_with_no_answer_leaves_the_copy(self):
        self.served = None
        self.assertEqual(1, self.command('refresh', '--shutdown')[0])
        self.assertEqual(BEFORE, self.links_at_boot())

    def test_shutdown_of_another_kind_of_machine_contacts_nothing(self):
        self.write('sys/class/dmi/id/product_name', 'Standard PC')
        machines.write_smbios(self.root, [])
        self.fetch.reset_mock()
        self.command('refresh', '--shutdown')
        self.fetch.assert_not_called()

    def test_answer_cached_before_the_power_on_does_not_name_the_old_disk(
        self,
    ):
        self.power_on(AFTER)
        self.reboot()
        self.write('proc/uptime', '5 0.5')

        for _ in range(2):
            self.assertEqual(UNMOVED, self.links_with(listing(BEFORE)))
        self.assertEqual(UNMOVED, self.links_at_boot())
        self.assertEqual(AFTER, self.links_with(listing(AFTER)))

    def test_host_without_outfitter_leaves_the_copy_in_use(self):
        machines.write_smbios(self.root, ["somebody else's string"])
        self.assertEqual(BEFORE, self.links_at_boot())
