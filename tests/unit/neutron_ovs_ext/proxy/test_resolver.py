import pathlib
import socket
import tempfile
import unittest
from unittest import mock

from neutron_ovs_ext import errors
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import resolver

NAME = 'nova.example.org'


class ResolverTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        self.dns = self.enterContext(mock.patch.object(socket, 'getaddrinfo'))

    def resolved(self, *ips):
        self.dns.return_value = [(0, 0, 0, '', (ip, 0)) for ip in ips]
        nova = resolver.Resolver(NAME, self.folder)
        nova.refresh()
        return nova

    def test_order_and_repeats_in_an_answer_are_no_change(self):
        self.assertEqual(
            self.resolved('192.0.2.1', '2001:db8::1').addresses,
            self.resolved('2001:db8::1', '192.0.2.1', '192.0.2.1').addresses,
        )

    def test_last_addresses_outlast_the_agent_and_a_failed_look_up(self):
        self.resolved('192.0.2.1')
        self.dns.side_effect = socket.gaierror('Temporary failure')
        nova = resolver.Resolver(NAME, self.folder)

        with self.assertRaisesRegex(errors.MetadataError, 'used: 192.0.2.1'):
            nova.refresh()

        self.assertEqual(['192.0.2.1'], nova.addresses)

    def test_addresses_of_another_name_or_a_damaged_file_are_not_used(self):
        self.resolved('192.0.2.1')
        self.assertEqual([], resolver.Resolver('other', self.folder).addresses)

        for content in (
            b'',
            b'\xff',
            b'[]',
            b'{"%s": ["a b"]}' % NAME.encode(),
        ):
            (self.folder / paths.NOVA_ADDRESSES).write_bytes(content)
            self.assertEqual(
                [], resolver.Resolver(NAME, self.folder).addresses
            )
