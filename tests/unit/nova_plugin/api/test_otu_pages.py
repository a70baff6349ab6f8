import re
import unittest

import hypothesis
from hypothesis import strategies

from nova_plugin.api import otu_pages

DEVICES = strategies.lists(
    strategies.fixed_dictionaries(
        {
            # Two records can have had the same address.
            'address': strategies.sampled_from(
                ['0000:81:00.0', '0000:82:00.0']
            ),
            'id': strategies.sampled_from('abcde'),
        }
    ),
    unique_by=lambda device: device['id'],
)
FLEETS = strategies.dictionaries(
    strategies.text('aB1.-', min_size=1, max_size=2),
    DEVICES | strategies.just('unreachable'),
)


def device(address):
    return {'address': address, 'id': 'a'}


def page_after(marker, fleet, limit):
    hosts = otu_pages.hosts_after(marker, fleet)
    answers = {host: fleet[host] for host in hosts[:limit]}
    return otu_pages.fill(marker, hosts, answers, limit)


class PagesTest(unittest.TestCase):
    @hypothesis.given(FLEETS, strategies.integers(1, 6))
    def test_pages_have_each_device_and_silent_host_once(self, fleet, limit):
        whole = page_after(otu_pages.START, fleet, None)
        pages = [page_after(otu_pages.START, fleet, limit)]
        while marker := pages[-1].next:
            self.assertTrue(re.match(otu_pages.MARKER_PATTERN, str(marker)))
            self.assertLess(len(pages), len(whole.devices) + len(fleet))
            marker = otu_pages.Marker.parse(str(marker))
            pages.append(page_after(marker, fleet, limit))

        self.assertEqual(
            sum(
                len(found)
                for found in fleet.values()
                if found != 'unreachable'
            ),
            len(whole.devices),
        )
        self.assertEqual(
            whole.devices, [found for page in pages for found in page.devices]
        )
        self.assertEqual(
            sorted(host for host in fleet if fleet[host] == 'unreachable'),
            [host for page in pages for host in page.silent],
        )
        self.assertLessEqual(max(len(page.devices) for page in pages), limit)

    def test_marker_stays_valid_when_its_device_or_its_host_is_gone(self):
        fleet = {'h1': [device('1'), device('2')], 'h2': [device('3')]}
        marker = page_after(otu_pages.START, fleet, 1).next

        del fleet['h1'][0]
        self.assertEqual([device('2')], page_after(marker, fleet, 1).devices)
        del fleet['h1']
        self.assertEqual([device('3')], page_after(marker, fleet, 1).devices)
