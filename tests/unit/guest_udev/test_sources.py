"""Reading a document: from bytes, and from a server on the loopback."""

import contextlib
import json
import socket
import threading
import time
import unittest

import hypothesis
from hypothesis import strategies

from guest_udev import document
from guest_udev import errors
from guest_udev import matching
from guest_udev import metadata_service
from guest_udev import sysfs
from tests.unit.guest_udev import machines

GOOD = machines.meta_data(machines.disk('数据', serial='one'))
OK = b'HTTP/1.0 200 OK\r\n\r\n'
JUNK = strategies.recursive(
    strategies.none() | strategies.booleans() | strategies.text(max_size=3),
    lambda values: strategies.lists(values, max_size=2),
    max_leaves=3,
)
OTHER_MAC = 'fa:16:3e:00:00:02'
KEYS = (
    'address',
    'address_trusted',
    'bus',
    'controller',
    'mac',
    'path',
    'serial',
    'tags',
    'unit',
)
# Well-formed entries, some of which describe a device of ResolveTest.
ENTRIES = strategies.fixed_dictionaries(
    {
        'type': strategies.sampled_from(['nic', 'disk']),
        'bus': strategies.just('pci'),
        'tags': strategies.just(['db']),
    },
    optional={
        'address': strategies.integers(3, 6).map(machines.slot),
        'mac': strategies.sampled_from([machines.MAC, OTHER_MAC]),
        'serial': strategies.sampled_from(['one', 'two']),
    },
)


class ParseTest(unittest.TestCase):
    def parse(self, content):
        return document.parse(content, document.Origin.CONFIG_DRIVE)

    def test_file_as_an_editor_saves_it_reads_the_same(self):
        text = json.dumps(json.loads(GOOD), indent=2, ensure_ascii=False)
        for encoding in ('utf-8-sig', 'utf-16'):
            saved = text.replace('\n', '\r\n').encode(encoding)
            self.assertEqual(self.parse(GOOD), self.parse(saved))

    def test_shares_and_types_to_come_are_passed_over(self):
        others = [{'type': 'share', 'tag': 'nfs'}, {'type': 'gpu', 'tags': 5}]
        self.assertEqual((), self.parse(machines.meta_data(*others)).entries)

    def test_refusal_is_one_line_that_names_the_cause(self):
        for cause, content in {
            'not JSON': b'<html>\n</html>',
            'no list of devices': b'[]',
            'nested too deeply': b'[' * 100_000,
            'too deeply': b'{"devices": [{"type": "nic", "later": %s}]}'
            % (b'[' * 900 + b']' * 900),
            'more than 1048576 bytes': GOOD + b' ' * document.MAX_BYTES,
            'more than 1024 devices': machines.meta_data(*[{}] * 1025),
            'not an object': machines.meta_data('disk'),
            '"tags" is not': machines.meta_data(machines.disk('a' * 256)),
            '"serial" is not': machines.meta_data(machines.disk(serial=5)),
        }.items():
            with self.assertRaisesRegex(errors.Error, rf'\A.*{cause}.*\Z'):
                self.parse(content)


class ResolveTest(machines.MachineTestCase):
    """Entries with any values, on a machine whose devices they nearly fit."""

    def setUp(self):
        super().setUp()
        self.virtio_nic('eth0', machines.slot(3))
        self.virtio_disk('vda', machines.slot(4))
        self.virtio_disk('vdb', machines.slot(5), 'one')
        self.machine = sysfs.Sysfs(self.root).machine()

    def test_any_entry_is_refused_or_names_only_a_device_that_fits_it(self):
        outcomes = set()

        @hypothesis.settings(max_examples=300)
        @hypothesis.given(
            ENTRIES,
            strategies.dictionaries(
                strategies.sampled_from(KEYS), JUNK, max_size=2
            ),
        )
        def check(entry, damage):
            outcomes.update(self.outcomes_of({**entry, **damage}))

        check()
        self.assertEqual({'refused', None, 'eth0', 'vda', 'vdb'}, outcomes)

    def outcomes_of(self, entry):
        try:
            parsed = document.parse(
                machines.meta_data(entry), document.Origin.METADATA_SERVICE
            )
        except errors.Error:
            yield 'refused'
            return
        for match in matching.resolve(parsed, self.machine):
            self.assertNotEqual(bool(match.device), bool(match.problem))
            if match.device:
                self.assert_fits(entry, match.device)
            yield match.device and match.device.name

    def assert_fits(self, entry, device):
        self.assertEqual(entry['type'], device.type)
        if identity := entry.get('mac' if device.type == 'nic' else 'serial'):
            self.assertEqual(identity, device.identity)
        else:
            self.assertEqual(entry['address'], device.address)


class ServiceTest(machines.TestCase):
    def serve(self, *chunks, pause=0):
        """Return the endpoint of a server that gives one answer."""
        server = self.enterContext(socket.create_server(('127.0.0.1', 0)))

        def answer():
            with server.accept()[0] as client, contextlib.suppress(OSError):
                client.recv(4096)
                for chunk in chunks:
                    client.sendall(chunk)
                    time.sleep(pause)

        threading.Thread(target=answer, daemon=True).start()
        return server.getsockname()

    def test_next_endpoint_is_asked_when_one_has_no_document(self):
        moved = b'HTTP/1.0 302 Found\r\nLocation: /elsewhere\r\n\r\n'
        found = metadata_service.fetch(
            [self.serve(moved), self.serve(OK, GOOD)]
        )
        self.assertEqual(('数据',), found.entries[0].tags)

    def test_ipv6_address_is_tried_on_each_nic_after_ipv4(self):
        hosts = [
            host for host, _ in metadata_service.endpoints(['ens3', 'ens4'])
        ]
        self.assertEqual(
            [
                '169.254.169.254',
                'fe80::a9fe:a9fe%ens3',
                'fe80::a9fe:a9fe%ens4',
            ],
            hosts,
        )

    def test_bad_answer_is_one_line_that_names_the_cause(self):
        for cause, endpoint in {
            'status 429': self.serve(b'HTTP/1.0 429 Slow\r\n\r\n'),
            'bad HTTP': self.serve(b'\x1b[2J\n\n'),
            'more than 1048576': self.serve(OK, *[b' ' * 65536] * 64),
            'timed out': self.serve(OK, *[b' '] * 100, pause=0.05),
        }.items():
            with self.assertRaisesRegex(errors.Error, rf'\A[ -~]*{cause}.*\Z'):
                metadata_service.fetch(
                    [endpoint], 0.3 if cause == 'timed out' else 10
                )
