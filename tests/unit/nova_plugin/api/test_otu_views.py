import unittest

from nova_plugin.api import otu_views
from outfitter import microversion

# What a host of the first release sends.
ENTRY = {
    'time': '2026-12-01T09:30:00Z',
    'state': 'quarantined',
    'reason': 'The drive is worn out.',
    'address': '0000:81:00.0',
    'serial': 'S1',
    'resource_class': 'CUSTOM_NVME',
    'instance_id': None,
    'project_id': None,
    'user_id': None,
    'clean': {
        'started_at': '2026-12-01T09:29:00Z',
        'finished_at': '2026-12-01T09:30:00Z',
        'result': 'failed',
        'method': None,
    },
}
DEVICE = {
    'id': '1ab47f45-d820-4c40-8ee2-d37699559b43',
    'address': '0000:81:00.0',
    'vendor_id': '1b36',
    'product_id': '0010',
    'serial': 'S1',
    'resource_class': 'CUSTOM_NVME',
    'provider_id': None,
    'present': True,
    'state': 'quarantined',
    'since': '2026-12-01T09:30:00Z',
    'reason': 'The drive is worn out.',
    'instance_id': None,
    'project_id': None,
    'history': [ENTRY],
}
CONDITION = (
    *('erased', 'verified', 'retired', 'retired_reason'),
    *('model', 'firmware', 'wear_percent'),
)


def shown_at(minor, view):
    builder = otu_views.ViewBuilder(microversion.Version(1, minor))
    return builder.device('compute1', view)


class ViewsTest(unittest.TestCase):
    def test_released_version_keeps_its_shape_whatever_a_host_sends(self):
        added = {'state': 'retired', 'erased': True, 'of_next_year': 1}
        clean = ENTRY['clean'] | {'uncovered_bytes': 0}
        history = [ENTRY | added | {'clean': clean}]
        view = DEVICE | added | {'history': history, 'history_truncated': True}

        self.assertEqual({'host': 'compute1', **DEVICE}, shown_at(4, view))
        self.assertEqual('retired', shown_at(5, view)['state'])

    def test_what_an_older_host_does_not_say_is_null_and_never_false(self):
        shown = shown_at(5, DEVICE)

        (entry,) = shown['history']
        for record in (shown, entry):
            for key in CONDITION:
                self.assertIsNone(record[key], key)
        self.assertIsNone(shown['history_truncated'])
        self.assertIsNone(entry['clean']['uncovered_bytes'])
