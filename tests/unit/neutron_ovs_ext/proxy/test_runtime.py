import pathlib
import unittest
from unittest import mock

from neutron_ovs_ext.model import difference
from neutron_ovs_ext.proxy import runtime

SIGNATURE = '5a' * 32


def answering(text):
    client = runtime.Runtime(pathlib.Path('/absent'))
    client._ask = mock.Mock(return_value=text)
    return client


class RuntimeTest(unittest.TestCase):
    def test_repeated_key_does_not_pass_for_its_last_value(self):
        client = answering(
            '0x55d0a0 240.0.0.2 old/project\n'
            '0x55d0b0 240.0.0.3 a value with spaces\n'
            '0x55d0c0 240.0.0.2 new/project\n\n'
        )

        self.assertEqual(
            {
                '240.0.0.2': 'old/project new/project',
                '240.0.0.3': 'a value with spaces',
            },
            client.entries(),
        )

    def test_refusal_does_not_quote_a_signature(self):
        value = f'instance/project/{SIGNATURE}/10.1.0.5'
        client = answering(f"unable to parse '{value}'.\n2.6.12\n")

        with self.assertRaisesRegex(runtime.Unreachable, r'project/\*+/10.1'):
            client.apply(difference.between({'240.0.0.2': value}, {}))
