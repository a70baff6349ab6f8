"""The copy that the released tool keeps in a guest.

released/document.json is the file in /etc that the Refresher of commit 65c0b3c
wrote from the answer of that commit's metadata service, whose list is
tests/unit/nova_plugin/released/devices.json.
"""

import json
import pathlib

from guest_udev import state
from tests.unit.guest_udev import machines
from tests.unit.guest_udev import test_refresh

SAMPLE = pathlib.Path(__file__).parent / 'released/document.json'
COPY = 'etc/outfitter-udev/document.json'


class ReleasedCopyTest(test_refresh.RefreshTestCase):
    def setUp(self):
        super().setUp()
        self.copy = json.loads(SAMPLE.read_text())
        nic, _, scratch, volume = self.copy['devices']
        self.write('sys/class/dmi/id/product_uuid', self.copy['uuid'])
        self.virtio_nic('eth0', nic['address'], nic['mac'])
        self.virtio_disk('vdc', scratch['address'], scratch['serial'])
        self.virtio_disk('vdd', volume['address'], volume['serial'])

    def test_released_copy_gives_its_links_before_the_network_is_up(self):
        self.write(COPY, SAMPLE.read_text())
        self.command('refresh')
        self.assertEqual(['web', 'tmp', 'db'], self.links)

    def test_unknown_keys_are_kept_when_the_copy_is_written_again(self):
        self.write(COPY, json.dumps({**self.copy, 'later': [1]}))
        devices = [{**device, 'later': 2} for device in self.copy['devices']]
        self.served = machines.meta_data(*devices, server=self.copy['uuid'])

        self.assertEqual(0, self.command('refresh')[0])

        written = json.loads((self.root / COPY).read_text())
        expected = {
            **self.copy,
            'version': 2,
            'origin': 'earlier_boot',
            'later': [1],
            'devices': devices,
        }
        self.assertEqual(expected, {key: written.get(key) for key in expected})

    def test_each_origin_of_version_1_is_migrated_to_its_code(self):
        file = state.File(self.root / COPY)
        for phrase, code in {
            'the metadata service': 'metadata_service',
            'the metadata service, just after a reboot': 'early_answer',
            'the config drive': 'config_drive',
            'the copy from an earlier boot': 'earlier_boot',
        }.items():
            old = {**self.copy, 'origin': phrase, 'drive': 'f00d', 'later': 1}
            self.write(COPY, json.dumps(old))

            file.write(file.read())

            self.assertEqual(
                {**old, 'version': 2, 'origin': code, 'power_on': None},
                json.loads(file.path.read_text()),
            )

    def test_released_document_in_run_is_listed_before_any_refresh(self):
        in_use = {**self.copy, 'origin': 'the config drive'}
        self.write('run/outfitter-udev/document.json', json.dumps(in_use))

        status, output, _ = self.command('list')

        self.assertEqual(0, status)
        self.assertRegex(output, r'db +disk +vdd ')
        self.assertIn('From the config drive.', output)
