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
from guest_udev import service
from guest_udev import sysfs
from tests.unit.guest_udev import machines

GOOD = machines.meta_data(machines.disk('数据', serial='one'))
OK = b'HTTP/1.0 200 OK\r\n\r\n'
VALUES = strategies.recursive(
    strategies.none() | strategies.booleans() | strategies.text(max_size=3),
    lambda x: strategies.lists(x, max_size=2),
    max_leaves=3,
)
KEYS = (
    'address',
    'bus',
    'controller',
    'mac',
    'path',
    'serial',
    'tags',
    'unit',
)


class ParseTest(unittest.TestCase):
    def parse(self, content):
        return document.parse(content, document.DRIVE)

    def test_file_as_an_editor_saves_it_reads_the_same(self):
        text = json.dumps(json.loads(GOOD), indent=2, ensure_ascii=False)
        for encoding in ('utf-8-sig', 'utf-16'):
            saved = text.replace('\n', '\r\n').encode(encoding)
            self.assertEqual(self.parse(GOOD), self.parse(saved))

    def test_shares_and_types_to_come_are_passed_over(self):
        others = [{'type': 'share', 'tag': 'x'}, {'type': 'gpu', 'tags': 5}]
        self.assertEqual((), self.parse(machines.meta_data(*others)).entries)

    def test_refusal_is_one_line_that_names_the_cause(self):
        for cause, content in {
            'not JSON': b'<html>\n</html>',
            'no list of devices': b'[]',
            'nested too deeply': b'[' * 100_000,
            'more than 1048576 bytes': GOOD + b' ' * document.MAX_BYTES,
            'more than 1024 devices': machines.meta_data(*[{}] * 1025),
            'not an object': machines.meta_data('disk'),
            '"tags" is not': machines.meta_data(machines.disk('x' * 256)),
            '"serial" is not': machines.meta_data(machines.disk(serial=5)),
        }.items():
            with self.assertRaisesRegex(errors.Error, rf'\A.*{cause}.*\Z'):
                self.parse(content)

    @hypothesis.given(
        strategies.sampled_from(['nic', 'disk']),
        strategies.dictionaries(strategies.sampled_from(KEYS), VALUES),
    )
    def test_any_entry_is_refused_or_leads_nowhere(self, kind, keys):
        with contextlib.suppress(errors.Error):
            found = self.parse(machines.meta_data({**keys, 'type': kind}))
            for match in matching.resolve(found, sysfs.Machine((), True)):
                self.assertTrue(match.problem)


class ServiceTest(unittest.TestCase):
    def serve(self, *chunks, pause=0):
        """Return the place of a server that gives one answer."""
        server = self.enterContext(socket.create_server(('127.0.0.1', 0)))

        def answer():
            with server.accept()[0] as client, contextlib.suppress(OSError):
                client.recv(4096)
                for chunk in chunks:
                    client.sendall(chunk)
                    time.sleep(pause)

        threading.Thread(target=answer, daemon=True).start()
        return server.getsockname()

    def test_next_place_is_asked_when_one_has_no_document(self):
        moved = b'HTTP/1.0 302 Found\r\nLocation: /elsewhere\r\n\r\n'
        found = service.fetch([self.serve(moved), self.serve(OK, GOOD)])
        self.assertEqual(('数据',), found.entries[0].tags)

    def test_ipv6_address_is_tried_on_each_nic_after_ipv4(self):
        hosts = [host for host, _ in service.addresses(['ens3', 'ens4'])]
        self.assertEqual(
            [
                '169.254.169.254',
                'fe80::a9fe:a9fe%ens3',
                'fe80::a9fe:a9fe%ens4',
            ],
            hosts,
        )

    def test_bad_answer_is_one_line_that_names_the_cause(self):
        for cause, place in {
            'status 429': self.serve(b'HTTP/1.0 429 Slow\r\n\r\n'),
            'bad HTTP': self.serve(b'\x1b[2J\n\n'),
            'more than 1048576': self.serve(OK, *[b' ' * 65536] * 64),
            'timed out': self.serve(OK, *[b' '] * 100, pause=0.05),
        }.items():
            with self.assertRaisesRegex(errors.Error, rf'\A[ -~]*{cause}.*\Z'):
                service.fetch([place], 0.3 if cause == 'timed out' else 10)
