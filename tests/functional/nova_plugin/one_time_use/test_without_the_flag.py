"""Nova 2025.1, which would ignore ``one_time_use``."""

import unittest

from nova import exception

from nova_plugin import compat
from tests.functional.nova_plugin.one_time_use import otu


@unittest.skipIf(compat.HAS_ONE_TIME_USE, 'This Nova has the flag.')
class WithoutTheFlagTest(otu.OtuTestCase):
    NEEDS_THE_FLAG = False

    def test_flagged_device_stops_the_service(self):
        refusal = self.assertRaises(exception.InvalidConfiguration, self.start)
        self.assertIn('need Nova 2025.2', str(refusal))

    def test_other_devices_are_used_as_ever(self):
        self.start(specs=[otu.spec(one_time_use=None)], count=1)
        self.delete(self.boot())
        self.boot()
        self.assertEqual({}, self.states())
