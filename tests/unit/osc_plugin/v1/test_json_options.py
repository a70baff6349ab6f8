import io
import json
import pathlib
import tempfile
import unittest
from unittest import mock

from osc_lib import exceptions

from osc_plugin.v1 import json_options

STEPS = [{'step': 'a', 'priority': -1, 'args': {'motd': '\U0001f600'}}]
BEYOND_THE_LIMITS = {
    '[' * 40 + ']' * 40: 'nested',
    '[' * 5000 + ']' * 5000: 'nested|nesting',
    f'[{"9" * 33}]': 'more than 32 digits',
    f'[-{"9" * 100_000}]': 'more than 32 digits|over 255 characters',
    '["\\ud83d"]': 'half of a surrogate pair',
    '[1.0e+999]': 'infinite',
}


class JsonOptionsTest(unittest.TestCase):
    def from_file(self, text, encoding='utf-8'):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        path = pathlib.Path(folder, 'steps')
        path.write_text(text, encoding)
        return json_options.read_steps(str(path))

    def test_value_that_yaml_would_change_does_not_pass_in_silence(self):
        for value, read in ('Off', 'false'), ('YES', 'true'), ('010', '8'):
            with self.assertRaisesRegex(
                exceptions.CommandError,
                f'line 2: YAML reads {value} as {read}',
            ):
                self.from_file(f'- name: SerialComm\n  value: {value}')
        with self.assertLogs(level='WARNING') as log:
            steps = self.from_file('- {mode: off, value: True, other: "Off"}')
        self.assertEqual(
            [{'mode': False, 'value': True, 'other': 'Off'}], json.loads(steps)
        )
        (warning,) = log.output
        self.assertIn('YAML reads off as false', warning)

    def from_stdin(self, text, encoding='utf-8'):
        stdin = io.TextIOWrapper(io.BytesIO(text.encode(encoding)))
        with mock.patch('sys.stdin', stdin):
            return json_options.read_steps('-')

    def test_steps_are_the_same_however_they_are_given(self):
        text = json.dumps(STEPS, indent='\t').replace('\n', '\r\n')
        self.assertEqual(STEPS, json.loads(json_options.read_steps(text)))
        for read in (self.from_file, self.from_stdin):
            for encoding in ('utf-8', 'utf-8-sig', 'utf-16'):
                self.assertEqual(STEPS, json.loads(read(text, encoding)))

    def test_file_may_be_yaml(self):
        self.assertEqual(
            '[{"since": "2026-01-02"}]', self.from_file('- since: 2026-01-02')
        )

    def test_steps_beyond_the_limits_are_refused(self):
        for read in (json_options.read_steps, self.from_file, self.from_stdin):
            for text, message in BEYOND_THE_LIMITS.items():
                with (
                    self.subTest(text[:20], read=read.__name__),
                    self.assertRaisesRegex(exceptions.CommandError, message),
                ):
                    read(text)

    def test_steps_that_are_not_json_are_refused(self):
        for read, text, message in (
            (json_options.read_steps, 'missing.json', 'not a file, or JSON'),
            (json_options.read_steps, '[NaN]', 'NaN'),
            (self.from_stdin, '', 'standard input is not JSON'),
            (self.from_stdin, ' ' * (5 << 20), 'over 4 MiB'),
            (self.from_file, '- .nan', 'NaN'),
            (self.from_file, '- !!binary YQ==', "no type for YAML's bytes"),
        ):
            with self.assertRaisesRegex(exceptions.CommandError, message):
                read(text)

    def test_extra_is_text_or_json_within_the_limits(self):
        json_options.check_extra(['a=text', 'b=[1]', 'c=', f'd={"9" * 40}a'])
        for text, message in {**BEYOND_THE_LIMITS, '\udce9': 'half'}.items():
            with self.assertRaisesRegex(exceptions.CommandError, message):
                json_options.check_extra([f'key={text}'])
