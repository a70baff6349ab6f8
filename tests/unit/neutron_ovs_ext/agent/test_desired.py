import hashlib
import hmac
import unittest

from neutron_ovs_ext.agent import desired
from tests.unit.neutron_ovs_ext import samples

SIGNATURE = hmac.new(
    samples.SECRET.encode(), b'instance-5', hashlib.sha256
).hexdigest()


def state(*served):
    return desired.state(served, samples.TOPOLOGY, samples.SECRET)


class DesiredStateTest(unittest.TestCase):
    def test_host_without_ports_has_only_the_shared_flows(self):
        ((slot, shared),) = state().items()

        self.assertNotIn(slot, samples.RANGE.slots)
        self.assertEqual({}, shared.map_entries)
        self.assertEqual([()], list(shared.integration_flows.values()))

    def test_map_has_the_signed_identity_of_each_address(self):
        self.assertEqual(
            {
                '240.0.0.5': f'instance-5/project/{SIGNATURE}/10.1.0.5',
                'fe80:ffff:a9fe:a9fe::5': '240.0.0.5',
            },
            state(samples.record(5))[5].map_entries,
        )

    def test_state_of_a_port_does_not_depend_on_the_others(self):
        first, second = samples.record(5), samples.record(6)

        self.assertEqual(state(first) | state(second), state(second, first))

    def test_ports_with_the_same_addresses_share_no_flow_or_entry(self):
        same = {'ips': ['10.1.0.5'], 'mac_address': samples.mac(5)}
        parts = state(samples.record(5, **same), samples.record(6, **same))

        for table in ('integration_flows', 'meta_flows', 'map_entries'):
            keys = [
                key for part in parts.values() for key in vars(part)[table]
            ]
            self.assertCountEqual(set(keys), keys)

    def test_signature_is_not_printed(self):
        self.assertNotIn(SIGNATURE, repr(state(samples.record(5))))
