import unittest

from ironic_plugin.plan import drift
from ironic_plugin.plan import masking


def current(deployed, value, kind):
    cache = {'A': drift.Reading(value, kind, None)}
    found = drift.of_bios({'A': masking.masked(deployed)}, cache)
    return [change['current'] for change in found]


class DriftTest(unittest.TestCase):
    def test_password_in_a_url_is_neither_drift_nor_shown(self):
        url = 'http://boot:hunter2@192.0.2.1/a'
        self.assertEqual([], current(url, url, 'String'))
        self.assertEqual(
            ['http://boot:******@192.0.2.1/ab'],
            current(url, f'{url}b', 'String'),
        )

    def test_value_is_compared_by_its_type(self):
        self.assertEqual(['7'], current('007', '7', 'String'))
        self.assertEqual([], current(7, '7', 'Integer'))
        self.assertEqual([], current(True, '1', None))
