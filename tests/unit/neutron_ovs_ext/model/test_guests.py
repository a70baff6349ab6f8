import unittest

from neutron_ovs_ext.model import guests
from tests.unit.neutron_ovs_ext import samples


class UpdateTest(unittest.TestCase):
    def test_only_an_update_that_cannot_matter_is_left_out(self):
        bound, unbound = samples.port(5), samples.port(5, binding_levels=[])
        for changed, old, new, is_left_out in (
            ({'status', 'binding_levels'}, bound, bound, True),
            ({'status', 'binding_levels'}, bound, unbound, False),
            ({'status', 'device_id'}, bound, bound, False),
            ({'status'}, None, bound, False),
        ):
            self.assertEqual(
                is_left_out, guests.is_only_status(changed, old, new), changed
            )
