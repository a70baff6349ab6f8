import io
import json
import unittest

import hypothesis
from hypothesis import strategies

from outfitter import yaml_files

JSON_VALUES = strategies.recursive(
    strategies.text(strategies.characters(codec='utf-8'), max_size=8)
    | strategies.sampled_from(['\U0001f600', '\\\U0001f600', '\\ud83d\\ude00'])
    | strategies.integers()
    | strategies.none(),
    lambda values: (
        strategies.lists(values, max_size=3)
        | strategies.dictionaries(strategies.text('a\U0001f600'), values)
    ),
    max_leaves=6,
)


def load(data):
    encoded = data.encode() if isinstance(data, str) else data
    root = yaml_files.compose(io.BytesIO(encoded))
    return root and yaml_files.construct(root)


class LoadTest(unittest.TestCase):
    @hypothesis.given(
        JSON_VALUES,
        strategies.sampled_from(['utf-8', 'utf-8-sig', 'utf-16']),
        strategies.sampled_from(['\n', '\r\n']),
    )
    def test_json_with_tabs_and_escapes_is_read_however_it_is_saved(
        self, value, encoding, newline
    ):
        text = json.dumps([value], indent='\t').replace('\n', newline)
        self.assertEqual([value], load(text.encode(encoding)))

    def test_surrogates_are_joined_only_where_they_are_escapes(self):
        pair = '\\ud83d\\ude00'
        text = (
            f'# é€\U0001f600 "{pair}\r\n'
            f'- ["é€\U0001f600", "{pair}", {pair}, \'"{pair}"\']\r\n'
            f'- "{pair}"'
        )
        for encoding in ('utf-8', 'utf-8-sig', 'utf-16'):
            self.assertEqual(
                [
                    ['é€\U0001f600', '\U0001f600', pair, f'"{pair}"'],
                    '\U0001f600',
                ],
                load(text.encode(encoding)),
            )

    def test_aliases_and_merges_are_written_out(self):
        self.assertEqual(
            [{'a': 1}, {'a': 1, 'b': 2}], load('[&a {a: 1}, {<<: *a, b: 2}]')
        )

    def test_bad_file_is_refused_with_its_cause(self):
        merge_bomb = 'l0: &l0 {a: 1}\n' + ''.join(
            f'l{level + 1}: &l{level + 1} {{<<: [*l{level}, *l{level}]}}\n'
            for level in range(22)
        )
        for data, message in {
            merge_bomb: 'over 100,000 values',
            f'[&a {"a" * 5000}{", *a" * 1000}]': 'or 4 MiB',
            '&a [*a]': 'nested over 50 deep',
            f'a:\n b: 1{":1" * 200}': 'line 2: .* over 255 characters',
            'a: "\\ude00\\ud83d"': 'line 1: .* half of a surrogate pair',
            'a: "\\U00110000"': 'line 1: .* no character',
            'a: 2026-13-01': 'is not valid',
            'a: !!bool maybe': 'is not valid',
            'a: !!timestamp soon': 'is not valid',
            'a: !!int ""': 'is not valid',
            'a: !vault b': "line 1: .* tag '!vault'",
            'a: !%ED%A0%80 b': 'not UTF-8',
            '[a]: b': 'unhashable key',
            'a\n---\nb': 'line 3: this is a second document',
            'a: \x1b': r'control character U\+001B',
            b'a: 1\nb: \xed\xa0\xbd': 'line 2: this is not UTF-8',
            'a: b'.encode('utf-16-be'): 'UTF-16 with a byte order mark',
        }.items():
            with (
                self.subTest(data[:40]),
                self.assertRaisesRegex(yaml_files.BadFile, message),
            ):
                load(data)
