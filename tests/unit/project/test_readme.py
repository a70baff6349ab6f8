import re
import unittest

import tests

README = (tests.ROOT / 'README.rst').read_text()


class ReadmeTest(unittest.TestCase):
    def test_every_claim_links_to_a_test_that_exists(self):
        _, _, *rows = re.split(r'\n   \* -', README)
        self.assertGreaterEqual(len(rows), 5)
        for row in rows:
            ((path, name),) = re.findall(r'`test <(\S+)#(\w+)>`', row)
            self.assertIn(f'def {name}(', (tests.ROOT / path).read_text())

    def test_every_page_that_is_linked_exists(self):
        pages = re.findall(r'<(doc/\S+)>`', README)
        self.assertNotEqual([], pages)
        self.assertEqual(
            [], [page for page in pages if not (tests.ROOT / page).exists()]
        )
