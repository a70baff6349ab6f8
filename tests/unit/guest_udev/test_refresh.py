"""Which document is used. udev, the drive and the service are stand-ins."""

import contextlib
import io
import json
import shutil
from unittest import mock

from guest_udev import cli
from guest_udev import config_drive
from guest_udev import document
from guest_udev import errors
from guest_udev import refresh
from tests.unit.guest_udev import machines


def tagged(tag, server=machines.SERVER):
    entry = machines.disk(tag, serial=machines.VOLUME)
    return machines.meta_data(entry, server=server)


class RefreshTestCase(machines.MachineTestCase):
    def setUp(self):
        super().setUp()
        self.write('sys/class/dmi/id/product_name', 'OpenStack Nova')
        self.write('sys/class/dmi/id/product_uuid', machines.SERVER.upper())
        self.virtio_disk('vdb', machines.slot(5), machines.VOLUME)
        self.drive, self.served, self.links = None, None, None
        self.enterContext(mock.patch.object(cli, 'ROOT', self.root))
        self.enterContext(mock.patch('os.geteuid', return_value=0))
        self.enterContext(
            mock.patch.object(config_drive, 'read', lambda: self.drive)
        )
        self.enterContext(mock.patch.object(refresh.udev, 'apply', self.apply))
        self.fetch = self.enterContext(
            mock.patch.object(
                refresh.metadata_service, 'fetch', side_effect=self.answer
            )
        )

    def apply(self, matches, azimuth):
        self.links = [match.tag for match in matches if match.device]

    def answer(self, endpoints, time_limit):
        if self.served is None:
            raise errors.Error('The metadata service does not answer.')
        return document.parse(self.served, document.Origin.METADATA_SERVICE)

    def write_drive(self, content):
        self.write('drive/openstack/latest/meta_data.json', content.decode())
        self.drive = config_drive.read_folder(self.root / 'drive')

    def reboot(self):
        shutil.rmtree(self.root / 'run')
        self.served = self.links = None

    def command(self, *words):
        """Return the exit status, the output and the lines of stderr."""
        out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = cli.main(words)
        return (
            status,
            out.buffer.getvalue().decode(),
            err.getvalue().splitlines(),
        )


class RefreshTest(RefreshTestCase):
    def test_service_outranks_the_drive_and_no_secret_is_stored(self):
        self.write_drive(tagged('old'))
        self.served = tagged('new')

        self.assertEqual((0, '', []), self.command('refresh'))

        self.assertEqual(['new'], self.links)
        stored = list(self.root.glob('*/outfitter-udev/document.json'))
        self.assertEqual(2, len(stored))
        self.assertNotIn('secret', str([path.read_text() for path in stored]))

    def test_next_boot_has_the_copy_until_the_drive_is_written_again(self):
        self.write_drive(tagged('oldest'))
        self.served = tagged('newer')
        self.command('refresh')

        self.reboot()
        self.command('refresh')
        self.assertEqual(['newer'], self.links)

        self.reboot()
        self.write_drive(tagged('newest'))
        self.assertEqual(0, self.command('refresh')[0])
        self.assertEqual(['newest'], self.links)

    def test_copy_keeps_its_trust_only_beside_an_unchanged_trusted_drive(self):
        self.virtio_disk('vdc', machines.slot(6))

        def by_address(tag, **trust):
            entry = machines.disk(tag, address=machines.slot(6), **trust)
            return machines.meta_data(entry)

        for on_drive, links in (
            (None, []),
            (by_address('old'), []),
            (by_address('old', address_trusted=True), ['new']),
        ):
            if on_drive:
                self.write_drive(on_drive)
            self.served = by_address('new', address_trusted=True)
            self.command('refresh')
            self.reboot()
            self.command('refresh')
            self.assertEqual(links, self.links)
            self.reboot()

    def test_copy_is_not_used_in_place_of_a_drive_that_is_late(self):
        self.write_drive(tagged('oldest'))
        self.served = tagged('newer')
        self.command('refresh')
        self.reboot()
        late, self.drive = self.drive, None

        self.command('refresh')
        self.assertIsNone(self.links)

        self.served = tagged('newest')
        self.command('refresh')
        self.reboot()
        self.drive = late
        self.command('refresh')
        self.assertEqual(['newest'], self.links)

    def test_upstream_address_waits_until_its_cache_has_outlived_a_reboot(
        self,
    ):
        self.virtio_disk('vdc', machines.slot(6))
        from_upstream = machines.meta_data(
            machines.disk('tmp', address=machines.slot(6))
        )

        def links_at(uptime):
            self.write('proc/uptime', f'{uptime} 0.5')
            self.served = from_upstream
            self.command('refresh')
            return self.links

        self.assertEqual([['tmp'], ['tmp']], [links_at(5), links_at(7)])
        self.reboot()
        self.assertEqual([[], [], ['tmp']], [*map(links_at, (5, 7, 30))])

    def test_copy_in_an_image_is_not_used_by_another_server(self):
        self.served = tagged('db')
        self.command('refresh')
        self.reboot()
        self.write('sys/class/dmi/id/product_uuid', machines.VOLUME)

        self.command('refresh')

        self.assertIsNone(self.links)

    def test_bad_document_gives_one_line_and_removes_no_link(self):
        self.served = tagged('db')
        self.command('refresh')
        for self.served in (
            None,
            b'{"devices": [',
            b' ' * 2**21,
            tagged('theirs', server=machines.VOLUME),
        ):
            status, _, lines = self.command('refresh')
            self.assertEqual((1, 1, ['db']), (status, len(lines), self.links))

    def test_damaged_copy_is_reported_and_replaced(self):
        self.served = tagged('db')
        good = {'origin': 'earlier_boot', 'drive': None, 'devices': []}
        for content in (
            '{"version": 1',
            '[]',
            json.dumps({**good, 'version': '\x1b[2J'}),
            json.dumps({**good, 'version': 1}),
            json.dumps({**good, 'version': 2, 'origin': '\x1b[2J'}),
            json.dumps({**good, 'version': 2, 'later': 'NESTED'}).replace(
                '"NESTED"', '[' * 900 + ']' * 900
            ),
        ):
            self.write('etc/outfitter-udev/document.json', content)

            status, _, (line,) = self.command('refresh')

            self.assertEqual((0, ['db']), (status, self.links))
            self.assertIn('document.json is unusable', line)
            self.assertTrue(line.isprintable(), line)
            self.assertEqual((0, '', []), self.command('refresh'))

    def test_control_characters_of_a_tag_are_escaped_in_messages(self):
        self.served = machines.meta_data(machines.nic('a\n\x1b[2J'))

        _, _, (line,) = self.command('refresh')

        self.assertIn(r'tag a\x0a\x1b\x5b2J names no device', line)

    def test_machine_of_another_kind_contacts_nothing(self):
        self.write('sys/class/dmi/id/product_name', 'Standard PC')

        status, _, (line,) = self.command('refresh')
        self.assertEqual((0, '', []), self.command('refresh', '--follow'))

        self.assertEqual(1, status)
        self.assertIn('not an OpenStack guest', line)
        self.fetch.assert_not_called()

    def test_following_outlasts_novas_cache_and_then_ends(self):
        clock = mock.Mock(now=0)
        clock.monotonic = lambda: clock.now

        def sleep(seconds):
            clock.now += seconds
            self.served = tagged('new' if clock.now > 19 else 'cached')

        clock.sleep = sleep
        with mock.patch.object(refresh, 'time', clock):
            self.command('refresh', '--follow')

        self.assertEqual(['new'], self.links)
        self.assertLess(self.fetch.call_count, 10)

    def test_list_and_udevs_properties_show_a_tag_as_inert_text(self):
        self.add('pci0000:00/0000:00:05.0/virtio1/block/vdb/vdb1', partition=1)
        self.served = machines.meta_data(
            machines.disk('a\nB=c', serial=machines.VOLUME),
            machines.nic('gone'),
        )
        self.command('refresh')
        devpath = '/devices/pci0000:00/0000:00:05.0/virtio1/block/vdb'
        name = r'a\x0aB\x3dc'

        self.assertEqual(
            f'TAG          TYPE  DEVICE  NAME\n'
            f'{name}  disk  vdb     /dev/disk/by-tag/{name}\n'
            f'gone         nic   -       none: no device here has its MAC '
            f'address\n'
            f'From the metadata service.\n',
            self.command('list')[1],
        )
        listed = json.loads(self.command('list', '--json')[1])
        self.assertEqual('a\nB=c', listed['tags'][0]['tag'])
        self.assertEqual(
            f'OUTFITTER_TAG={name}\nOUTFITTER_LINKS=disk/by-tag/{name}\n',
            self.command('properties', devpath)[1],
        )
        self.assertEqual(
            f'OUTFITTER_LINKS=disk/by-tag/{name}-part1\n',
            self.command('properties', f'{devpath}/vdb1')[1],
        )
