import unittest

import hypothesis
from hypothesis import strategies

from guest_udev import names

TAGS = strategies.text(min_size=1, max_size=60) | strategies.text(
    ' .-part1\\x2#数\u2028', min_size=1, max_size=60
)


class NamesTest(unittest.TestCase):
    def test_ordinary_tags_keep_their_spelling_and_others_are_escaped(self):
        for tag, name in {
            'db-1.log_a': 'db-1.log_a',
            '数据库' * 20: '数据库' * 20,
            'my disk': r'my\x20disk',
            '..': r'\x2e.',
            'a\n"$(b)\'': r'a\x0a\x22\x24\x28b\x29\x27',
            'db-part1': r'db\x2dpart1',
            '\ud800': r'\xed\xa0\x80',
        }.items():
            self.assertEqual(name, names.link(tag))
        self.assertEqual('tag-eth0', names.alternative('eth0'))

    @hypothesis.given(TAGS)
    def test_name_is_inert_and_short_enough(self, tag):
        link, alternative = names.link(tag), names.alternative(tag)
        for name in (link, alternative):
            self.assertRegex(
                name, r'\A(?!\.)([-\w+.@#]|\\x[0-9a-f]{2}|[^\0-\x7f\s])+\Z'
            )
        self.assertNotRegex(link, r'-part[0-9]+\Z')
        in_udev = f'disk/by-tag/{link}-part128'.replace('\\', r'\x5c')
        self.assertLess(len(in_udev.replace('/', r'\x2f').encode()), 256)
        self.assertLess(len(alternative.encode()), 128)

    @hypothesis.given(TAGS, TAGS)
    def test_tags_that_differ_only_at_the_end_get_their_own_names(
        self, tag, suffix
    ):
        for name in (names.link, names.alternative):
            self.assertNotEqual(name(tag), name(tag + suffix))
            self.assertEqual(tag == name(tag), name(tag) == name(name(tag)))
