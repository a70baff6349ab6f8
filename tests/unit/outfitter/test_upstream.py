from importlib import metadata
import unittest

from outfitter import upstream

MAJOR = int(metadata.version('packaging').split('.')[0])


class ContractTest(unittest.TestCase):
    def test_service_that_matches_has_no_problem(self):
        names = {
            'shlex:quote': 's',
            'shlex:shlex.get_token': None,
            'shlex:shlex().instream': None,
        }
        contract = upstream.Contract('packaging', MAJOR, names)
        self.assertEqual([], contract.problems())

    def test_unknown_release_is_refused_with_the_fix(self):
        with self.assertRaisesRegex(
            upstream.UnsupportedService,
            f'its version is {MAJOR}.*Install an unmodified packaging 1.x',
        ):
            upstream.Contract('packaging', 1, {}).check()

    def test_absent_service_is_refused(self):
        contract = upstream.Contract('no-such-service', 1, {})
        self.assertEqual(['it is not installed'], contract.problems())

    def test_every_difference_is_named(self):
        names = {
            'shlex:quote': 'text safe',
            'shlex:gone': None,
            'shlex:shlex().gone': None,
            'no_such_module:name': None,
        }
        self.assertEqual(
            [
                'shlex:quote takes (s), not (text, safe)',
                'shlex:gone is missing',
                'shlex:shlex().gone is missing',
                'no_such_module:name is missing',
            ],
            upstream.Contract('packaging', MAJOR, names).problems(),
        )
