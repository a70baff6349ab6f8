import unittest

import hypothesis
from hypothesis import strategies

from outfitter import microversion

OURS = microversion.HEADER
STANDARD = microversion.STANDARD_HEADER


class RequestedVersionTest(unittest.TestCase):
    def test_either_header_asks_for_a_version(self):
        for headers in (
            {OURS: '1.0'},
            {STANDARD: 'outfitter 1.0'},
            {STANDARD: 'compute 2.90, outfitter 1.0'},
        ):
            self.assertEqual((1, 0), microversion.requested(headers), headers)

    def test_the_version_of_a_service_is_not_ours(self):
        self.assertIsNone(microversion.requested({STANDARD: 'compute 2.90'}))
        self.assertIsNone(microversion.requested({}))

    def test_latest_is_the_maximum(self):
        self.assertEqual(
            microversion.MAXIMUM, microversion.requested({OURS: 'latest'})
        )

    def test_refusal_has_a_status_and_names_the_range(self):
        for text, status in {
            '0.9': 406,
            '1.999': 406,
            '2.0': 406,
            '1': 400,
            '1.0.0': 400,
            '-1.0': 400,
            'one': 400,
            f'1.{"9" * 5000}': 400,
        }.items():
            with self.assertRaisesRegex(
                microversion.VersionError, 'from 1.0 to'
            ) as refusal:
                microversion.requested({OURS: text})
            self.assertEqual(status, refusal.exception.status, text)

    @hypothesis.given(strategies.text())
    def test_any_text_is_a_known_version_or_a_refusal(self, text):
        for headers in ({OURS: text}, {STANDARD: f'outfitter {text}'}):
            try:
                version = microversion.requested(headers)
            except microversion.VersionError:
                continue
            if version is not None:
                self.assertLessEqual(microversion.MINIMUM, version)
                self.assertLessEqual(version, microversion.MAXIMUM)
