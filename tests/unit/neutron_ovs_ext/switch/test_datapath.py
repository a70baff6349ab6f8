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
UNCHANGED = difference.between({}, {})


class Bridge:
    br_name = 'bridge'

    def __init__(self, in_port_by_cookie):
        self._in_port_by_cookie = in_port_by_cookie
        self.sent = ''

    def dump_flows(self, table=None):
        return [
            types.SimpleNamespace(cookie=cookie, match={'in_port': in_port})
            for cookie, in_port in self._in_port_by_cookie.items()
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
        self.kernel = self.enterContext(mock.patch.object(datapath, 'kernel'))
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

    def test_zone_is_flushed_for_a_new_port_but_not_for_a_changed_one(self):
        self.start_empty()
        added = difference.between(INTEGRATION, {})
        adds = ['ADD'] * len(INTEGRATION)

        self.datapath.update(
            RECORD.address, added, difference.between(META, {})
        )
        self.assertEqual(
            [f'zone_id={RECORD.address.zone}', *adds],
            self.int_br.take_commands(),
        )

        self.datapath.update(RECORD.address, added, UNCHANGED)
        self.assertEqual(adds, self.int_br.take_commands())

    def test_removal_includes_learnt_flows_and_connections(self):
        self.start_empty()
        self.datapath.update(
            RECORD.address, UNCHANGED, difference.between(META, {})
        )
        (cookie,) = re.findall(r'learn\(.*cookie=(\w+)', self.meta_br.sent)
        self.int_br.sent = self.meta_br.sent = ''

        self.datapath.remove(RECORD.address, INTEGRATION)

        self.assertEqual(
            ['DEL_STRICT'] * len(INTEGRATION), self.int_br.take_commands()
        )
        self.assertIn(f'cookie:{cookie}/', self.meta_br.sent)
        self.assertEqual(
            ['DEL', f'zone_id={RECORD.address.zone}'],
            self.meta_br.take_commands(),
        )
        self.kernel.end_connections.assert_called_once_with(RECORD.address)
