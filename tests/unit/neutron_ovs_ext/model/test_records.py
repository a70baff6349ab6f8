import json
import unittest

import hypothesis
from hypothesis import strategies

from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.model import records

RANGE = addresses.Range('100.100.0.0/16', 'fa:16:ee:00:00:00')
RECORD = records.Record(
    guests.Plug('tap1', 7),
    guests.Guest(
        'port',
        guests.Identity('instance', 'project', '192.0.2.5'),
        frozenset([guests.Source('fa:16:3e:00:00:05', '192.0.2.5/32')]),
        frozenset([guests.Neighbour('192.0.2.2', 'fa:16:3e:00:00:02')]),
        'fa:16:3e:00:00:05',
        frozenset(['192.0.2.5']),
    ),
    RANGE.address(258),
)
# Hosts hold records in this form. It must always be read.
VERSION_1 = {
    'outfitter_metadata_version': '1',
    'outfitter_metadata_ip': '100.100.1.2',
    'outfitter_metadata_mac': 'fa:16:ee:00:01:02',
    'outfitter_metadata_port': (
        '{"id":"port","instance_id":"instance","project_id":"project",'
        '"fixed_ip":"192.0.2.5",'
        '"sources":[["fa:16:3e:00:00:05","192.0.2.5/32"]],'
        '"neighbours":[["192.0.2.2","fa:16:3e:00:00:02"]],'
        '"mac":"fa:16:3e:00:00:05","fixed_ips":["192.0.2.5"]}'
    ),
}
JSON = strategies.recursive(
    strategies.none() | strategies.integers() | strategies.text(),
    lambda items: strategies.lists(items, max_size=3),
    max_leaves=4,
)


def decode(stored, port_id='port'):
    return records.decode(stored, port_id, RECORD.plug, RANGE)


def with_field(name, value):
    port = {**json.loads(VERSION_1[records.PORT_KEY]), name: value}
    return {**VERSION_1, records.PORT_KEY: json.dumps(port)}


class RecordTest(unittest.TestCase):
    def test_version_1_is_written_and_read(self):
        self.assertEqual(VERSION_1, records.encode(RECORD))
        self.assertEqual(RECORD, decode(VERSION_1))

    def test_record_of_another_port_is_corrupt(self):
        with self.assertRaisesRegex(records.CorruptRecord, "for port 'port'"):
            decode(VERSION_1, 'successor')

    def test_each_damaged_key_is_noticed(self):
        for key in records.KEYS:
            for value in ('', '2', '100.100.0.1', '[' * 100_000):
                with self.assertRaises(records.CorruptRecord, msg=key):
                    decode({**VERSION_1, key: value})

    def test_unknown_field_that_cannot_be_written_back_is_corrupt(self):
        known = VERSION_1[records.PORT_KEY].removesuffix('}')
        for value in ('[' * 500 + ']' * 500, '9' * 100_000, 'NaN', '"\ud800"'):
            stored = {records.PORT_KEY: f'{known},"later":{value}}}'}
            with self.assertRaises(records.CorruptRecord):
                decode(VERSION_1 | stored)

    def test_stored_text_cannot_reach_the_proxy_as_a_command(self):
        for name in ('instance_id', 'project_id', 'fixed_ip'):
            for value in ('a;clear map', 'a\nb', '::1%a b', '192.0.2.0/24'):
                with self.assertRaises(records.CorruptRecord, msg=value):
                    decode(with_field(name, value))

    def test_address_of_the_wrong_kind_is_corrupt(self):
        mac = 'fa:16:3e:00:00:02'
        for name, value in (
            ('neighbours', [['2001:db8::2', mac]]),
            ('neighbours', [['192.0.2.0/24', mac]]),
            ('sources', [[mac, '192.0.2.5/24']]),
            ('sources', [[mac, 5]]),
            ('fixed_ips', ['192.0.2.0/24']),
            ('mac', mac),
        ):
            with self.assertRaises(records.CorruptRecord, msg=value):
                decode(with_field(name, value))

    @hypothesis.given(
        strategies.sampled_from(list(json.loads(VERSION_1[records.PORT_KEY]))),
        JSON,
    )
    def test_any_damage_is_refused_or_can_be_written_back(self, name, value):
        try:
            record = decode(with_field(name, value))
        except records.CorruptRecord:
            return
        self.assertEqual(record, decode(records.encode(record)))
