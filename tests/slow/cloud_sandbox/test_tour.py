"""The tour, in a sandbox that is already running."""

import unittest

from tests import helpers


class TourTest(unittest.TestCase):
    def test_tour_passes_and_leaves_a_running_sandbox_up(self):
        state = self.enterContext(helpers.spare_state())
        sandbox = ('outfitter-sandbox', '--state-dir', state.root)
        helpers.run(*sandbox, 'up')
        tour = helpers.run(*sandbox, 'demo', timeout=1200)
        self.assertIn('All 5 chapters passed.', tour)
        self.assertIn('up (plugins)', helpers.run(*sandbox, 'status'))
