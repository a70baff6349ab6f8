import pathlib
import tempfile
import unittest

from nova_plugin.one_time_use.store import presence
from outfitter import parts

RUNNING, ABSENT = (True, parts.VERSION), (False, None)


class PresenceTest(unittest.TestCase):
    def setUp(self):
        root = self.enterContext(tempfile.TemporaryDirectory())
        self.folder = pathlib.Path(root, 'host')

    def cleaner(self):
        cleaner = presence.Presence(self.folder)
        self.addCleanup(cleaner.release)
        cleaner.hold()
        return cleaner

    def test_cleaner_is_seen_in_a_ledger_that_is_made_or_replaced_later(self):
        cleaner = self.cleaner()
        self.assertFalse(self.folder.exists())
        for old in ('first', 'second'):
            self.folder.mkdir()
            self.assertEqual(ABSENT, presence.find_cleaner(self.folder))
            cleaner.hold()
            self.assertEqual(RUNNING, presence.find_cleaner(self.folder))
            self.folder.rename(self.folder.with_name(old))

    def test_second_cleaner_takes_over_when_the_first_ends(self):
        self.folder.mkdir()
        first, second = self.cleaner(), self.cleaner()
        self.assertEqual(RUNNING, presence.find_cleaner(self.folder))
        first.release()
        self.assertEqual(ABSENT, presence.find_cleaner(self.folder))
        second.hold()
        self.assertEqual(RUNNING, presence.find_cleaner(self.folder))
