"""Records and flows that the release at commit 65c0b3c left on a host.

``released/other_config.json`` is the output of that commit's
``guests.from_port`` and ``records.encode`` for three Neutron port objects.
``released/flows.txt`` is its flows for the first of them, as ``ovs-ofctl``
prints them. Never write either again with later code.
"""

import json
import pathlib
import unittest

from neutron_ovs_ext.agent import desired
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.model import records
from neutron_ovs_ext.switch import actions
from neutron_ovs_ext.switch import flows
from neutron_ovs_ext.switch import ofctl
from neutron_ovs_ext.switch import topology

RELEASED = pathlib.Path(__file__).with_name('released')
SAMPLES = json.loads((RELEASED / 'other_config.json').read_text())
RANGE = addresses.Range('240.0.0.0/16', 'fa:16:ee:00:00:00')
TOPOLOGY = topology.Topology(
    RANGE.gateway, 80, vlan=1, ip_versions=(4, 6), to_meta=1, to_int=2, tap=3
)


def decode(stored, attached_mac=''):
    port_id = json.loads(stored[records.PORT_KEY])['id']
    return records.decode(
        stored, port_id, guests.Plug('tap', 7), RANGE, attached_mac
    )


def reply_flows(record):
    """Return the hop limits that TCP replies get, by their destination."""
    limits = {}
    for key, flow_actions in flows.integration_flows(TOPOLOGY, record).items():
        match = dict(key.fields)
        if match['in_port'] == TOPOLOGY.to_meta and 'icmpv6_type' not in match:
            destination = match.get('ipv4_dst', match.get('ipv6_dst', 'any'))
            limits.setdefault(destination, []).extend(
                action.hops
                for action in flow_actions
                if isinstance(action, actions.SetHopLimit)
            )
    return limits


class ReleasedRecordTest(unittest.TestCase):
    def test_record_is_read_whole(self):
        record = decode(SAMPLES['address pairs'])

        self.assertEqual(RANGE.address(2), record.address)
        self.assertEqual(
            guests.Identity(
                '9a648255-0000-4000-8000-000000000005',
                '4b2f0c9d7e6a4f31a5c8d1e2f3a4b5c6',
                '10.1.0.5',
            ),
            record.guest.identity,
        )
        self.assertEqual(
            {
                ('fa:16:3e:00:00:05', '10.1.0.5/32'),
                ('fa:16:3e:00:00:05', '10.1.0.15/32'),
                ('fa:16:3e:00:00:05', 'fd00:1::5/128'),
                ('fa:16:3e:00:00:05', '10.200.0.0/16'),
                ('fa:16:3e:00:00:05', 'fe80::/10'),
                ('00:00:5e:00:01:01', '10.1.9.9/32'),
                ('00:00:5e:00:01:01', 'fe80::/10'),
            },
            record.guest.sources,
        )
        self.assertEqual(
            {('10.1.0.2', 'fa:16:3e:00:00:09')}, record.guest.neighbours
        )

    def test_record_is_written_back_with_all_that_it_had(self):
        for name, stored in SAMPLES.items():
            with self.subTest(name):
                old, new = dict(stored), records.encode(decode(stored))
                old_port = json.loads(old.pop(records.PORT_KEY))
                new_port = json.loads(new.pop(records.PORT_KEY))

                self.assertEqual(old, new)
                self.assertEqual(new_port, new_port | old_port)

    def test_unknown_fields_are_written_back(self):
        stored = SAMPLES['address pairs']
        port = {**json.loads(stored[records.PORT_KEY]), 'later': {'a': [1]}}

        record = decode({**stored, records.PORT_KEY: json.dumps(port)})

        written = json.loads(records.encode(record)[records.PORT_KEY])
        self.assertEqual({'a': [1]}, written.get('later'))

    def test_only_the_known_fixed_ip_is_spared_the_hop_limit(self):
        for name, mac, fixed_ip in (
            ('address pairs', 'fa:16:3e:00:00:05', '10.1.0.5'),
            ('no port security', 'fa:16:3e:00:00:06', '10.1.0.6'),
        ):
            with self.subTest(name):
                record = decode(SAMPLES[name])

                self.assertEqual(
                    {'any': [1, 1], fixed_ip: []}, reply_flows(record)
                )
                self.assertEqual(mac, record.guest.mac)

    def test_port_whose_own_mac_is_unknown_is_answered_at_its_fixed_ip(self):
        record = decode(SAMPLES['fixed IP in a pair'])

        fixed_ip = record.guest.identity.fixed_ip
        self.assertEqual({fixed_ip: []}, reply_flows(record))
        self.assertEqual(record, decode(records.encode(record)))

    def test_ambiguous_mac_is_the_one_that_the_port_was_plugged_with(self):
        stored = SAMPLES['fixed IP in a pair']

        record = decode(stored, attached_mac='fa:16:3e:00:00:07')

        self.assertEqual('fa:16:3e:00:00:07', record.guest.mac)
        self.assertEqual({'any': [1, 1], '10.1.0.7': []}, reply_flows(record))
        self.assertIsNone(decode(stored, 'fa:16:3e:00:00:99').guest.mac)


class ReleasedFlowsTest(unittest.TestCase):
    def test_all_but_replies_and_ipv6_requests_get_equal_flows(self):
        released = ofctl.parse_dump((RELEASED / 'flows.txt').read_text())
        state = desired.state([decode(SAMPLES['address pairs'])], TOPOLOGY, '')

        today = {
            flow
            for part in state.values()
            for bridge in (part.integration_flows, part.meta_flows)
            for flow in ofctl.render(bridge).values()
        }

        reply = 'priority=210,in_port=1,dl_src=fa:16:ee:00:00:02,dl_dst='
        self.assertEqual(30, len(released))
        replaced = {flow.match for flow in set(released) - today}
        # Today's flows for IPv6 requests also match the gateway's MAC address.
        gateway = f'dl_dst={RANGE.gateway.mac},'
        narrowed = {
            flow.match.replace(gateway, '')
            for flow in today
            if gateway in flow.match
        }
        self.assertEqual(3, len(narrowed))
        self.assertEqual(
            {
                f'{reply}00:00:5e:00:01:01',
                f'{reply}fa:16:3e:00:00:05',
                *narrowed,
            },
            replaced,
        )
