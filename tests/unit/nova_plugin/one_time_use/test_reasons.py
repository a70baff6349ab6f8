import unittest

from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason


class ReasonTest(unittest.TestCase):
    def test_first_sentence_whose_details_are_known_is_shown(self):
        for output, sentence in (
            ('{No} %s', '/a.sh ended with status 3: {No} %s'),
            (None, '/a.sh ended with status 3.'),
        ):
            reason = Reason.of(
                Code.PROGRAM_FAILED, program='/a.sh', status=3, output=output
            )
            self.assertEqual(sentence, str(reason))

    def test_list_is_shown_in_words(self):
        reason = Reason.of(Code.SEVERAL_PROFILES, profiles=['a', 'b', 'c'])
        self.assertIn('profiles a, b and c match', str(reason))

    def test_what_a_later_release_stored_is_still_shown(self):
        for code, details, shown in (
            ('too-hot', {'celsius': 90}, 'too-hot celsius=90'),
            ('worn-out', {'percent': 95}, 'worn-out percent=95'),
            (
                'critical-warning',
                {'warning': 'hot'},
                'critical-warning warning=hot',
            ),
            ('cleaned', {'method': 'nvme', 'passes': 3}, 'Cleaned: nvme.'),
        ):
            self.assertEqual(shown, str(Reason(code, details)))
