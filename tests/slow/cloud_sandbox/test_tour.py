"""The tour, in the shared sandbox."""

import unittest

from tests import helpers

SANDBOX = 'outfitter-sandbox'


class TourTest(unittest.TestCase):
    def test_tour_passes_and_leaves_a_running_sandbox_up(self):
        tour = helpers.run(SANDBOX, 'demo', timeout=1200)
        self.assertIn('All 5 chapters passed.', tour)
        self.assertIn('up (plugins)', helpers.run(SANDBOX, 'status'))
