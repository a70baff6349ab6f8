"""The messages that each change sends, as ``ovs-ofctl`` reads them."""

import re
import types
import unittest
from unittest import mock

from neutron_ovs_ext.model import difference
from neutron_ovs_ext.switch import datapath
from neutron_ovs_ext.switch import flows
from neutron_ovs_ext.switch import kernel
from tests.unit.neutron_ovs_ext import samples

RECORD = samples.record(5)
INTEGRATION = flows.integration_flows(samples.TOPOLOGY, RECORD)
META = flows.meta_flows(samples.TOPOLOGY, RECORD.address)


class Bridge:
    br_name = 'bridge'

    def __init__(self, in_port_by_cookie):
        self.in_port_by_cookie = in_port_by_cookie
        self.sent = ''

    def dump_flows(self, table=None):
        return [
            types.SimpleNamespace(cookie=cookie, match={'in_port': in_port})
            for cookie, in_port in self.in_port_by_cookie.items()
        ]

    def request_cookie(self):
        return 0xC0

    def _get_dp(self):
        return (None,)

    def _send_msg(self, batch):
        batch.serialize()
        self.sent += kernel.run(
            'ovs-ofctl', 'ofp-parse', '-', stdin=bytes(batch.buf)
        )

    def take_commands(self):
        sent, self.sent = self.sent, ''
        return re.findall(r'\b(?:ADD|DEL_STRICT|DEL|zone_id=\d+)\b', sent)


class DatapathTest(unittest.TestCase):
    def setUp(self):
        # An earlier agent used the cookies 0xa1 to 0xa3; 0xb1 is Neutron's.
        self.int_br = Bridge({0xA1: samples.TOPOLOGY.to_meta, 0xB1: 5})
        self.meta_br = Bridge({0xA2: 1, 0xA3: 2})
        bridges = self.enterContext(mock.patch.object(datapath, 'bridges'))
        bridges.meta_bridge.return_value = self.meta_br
        bridges.ofport.return_value = samples.TOPOLOGY.to_meta
        self.enterContext(mock.patch.object(datapath, 'kernel'))
        self.sockets = self.enterContext(
            mock.patch.object(datapath, 'sockets')
        )
        self.sockets.connected.return_value = set()
        self.datapath = datapath.Datapath(self.int_br, None, samples.OPTIONS)
        self.datapath.set_up()

    def start_empty(self):
        self.datapath.replace_all({}, {})
        self.int_br.sent = self.meta_br.sent = ''

    def test_earlier_agents_flows_are_removed_after_the_new_are_added(self):
        self.datapath.replace_all({5: INTEGRATION}, {5: META})

        for bridge, added, stale in (
            (self.int_br, INTEGRATION, ['0xa1']),
            (self.meta_br, META, ['0xa2', '0xa3']),
        ):
            self.assertCountEqual(
                stale, re.findall(r'DEL .*cookie:(\w+)/', bridge.sent)
            )
            self.assertEqual(
                ['ADD'] * len(added) + ['DEL'] * len(stale),
                bridge.take_commands(),
            )

    def add_port(self):
        self.datapath.update(
            [
                datapath.Change(
                    RECORD.address,
                    difference.between(INTEGRATION, {}),
                    difference.between(META, {}),
                )
            ]
        )

    def test_port_without_a_connection_comes_and_goes_with_no_flush(self):
        self.start_empty()
        self.sockets.connected.return_value = {samples.RANGE.address(6)}

        self.add_port()
        (cookie,) = re.findall(r'learn\(.*cookie=(\w+)', self.meta_br.sent)
        self.datapath.remove(RECORD.address, INTEGRATION)

        self.assertEqual(
            ['ADD'] * len(INTEGRATION) + ['DEL_STRICT'] * len(INTEGRATION),
            self.int_br.take_commands(),
        )
        self.assertRegex(self.meta_br.sent, f'DEL .*cookie:{cookie}/')
        self.assertEqual(
            ['ADD'] * len(META) + ['DEL'], self.meta_br.take_commands()
        )

    def test_open_connection_is_flushed_and_closed_after_the_flows(self):
        self.start_empty()
        self.sockets.connected.return_value = {RECORD.address}

        self.datapath.remove(RECORD.address, INTEGRATION)

        self.assertEqual(
            ['DEL', f'zone_id={RECORD.address.zone}'],
            self.meta_br.take_commands(),
        )
        self.sockets.end_connections.assert_called_once_with(RECORD.address)

    def test_connections_of_a_port_that_is_not_restored_are_ended(self):
        left = samples.RANGE.address(6)
        self.sockets.connected.return_value = {RECORD.address, left}

        self.datapath.end_connections_except([RECORD.address])

        self.assertEqual(
            [f'zone_id={left.zone}'], self.meta_br.take_commands()
        )
        self.sockets.end_connections.assert_called_once_with(left)

    def test_held_connections_stay_held_while_the_flows_are_replaced(self):
        self.datapath.hold_connections(True)
        (cookie,) = set(re.findall(r'\+syn .*cookie:(\w+)', self.meta_br.sent))
        self.meta_br.in_port_by_cookie[int(cookie, 16)] = 1

        self.datapath.replace_all({}, {})
        self.assertNotIn(f'cookie:{cookie}/', self.meta_br.sent)

        self.datapath.hold_connections(False)
        self.assertIn(f'cookie:{cookie}/', self.meta_br.sent)
