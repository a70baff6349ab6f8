import json
import unittest

import hypothesis
from hypothesis import strategies

from outfitter import json_body


def nested(depth):
    return b'[' * depth + b']' * depth


class ParseTest(unittest.TestCase):
    def test_values_at_the_limits_are_read(self):
        for body in (
            nested(32),
            b'9' * 32,
            b'-' + b'9' * 32,
            b'1e308',
            b'"\\ud83d\\ude00"',
            '{"é": "\\u0000"}'.encode(),
        ):
            self.assertEqual(json.loads(body), json_body.parse(body), body)

    def test_refusal_names_the_cause(self):
        for body, cause in (
            (nested(33), 'more than 32 deep'),
            (b'{"a": %s}' % nested(32), 'more than 32 deep'),
            (nested(100_000), 'more than 32 deep'),
            (b'9' * 33, 'more than 32 digits'),
            (b'[%s]' % (b'9' * 100_000), 'more than 32 digits'),
            (b'[NaN]', 'NaN'),
            (b'{"a": -Infinity}', 'infinite'),
            (b'1e999', 'too large'),
            (b'["\\udc00"]', r"'\\udc00', which is half of a surrogate"),
            (b'{"\\ud800": 1}', 'half of a surrogate'),
            (b'"\xff"', 'not JSON in UTF-8'),
            (b'{', 'not JSON in UTF-8'),
        ):
            with self.assertRaisesRegex(json_body.Malformed, cause):
                json_body.parse(body)

    def test_parsed_value_is_held_to_the_same_limits(self):
        with self.assertRaisesRegex(json_body.Malformed, 'digits'):
            json_body.check({'a': [10**32]})
        with self.assertRaisesRegex(json_body.Malformed, 'more than 2 deep'):
            json_body.check({'a': [[]]}, max_depth=2)

    @hypothesis.given(strategies.text('[]{}",:\\ud8019eNaIfinty-. '))
    def test_whatever_is_accepted_can_be_written_as_json(self, text):
        try:
            value = json_body.parse(text.encode())
        except json_body.Malformed:
            return
        written = json.dumps(value, allow_nan=False, ensure_ascii=False)
        self.assertEqual(value, json.loads(written.encode()))
