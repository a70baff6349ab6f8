import unittest

import hypothesis
from hypothesis import strategies

from ironic_plugin.plan import masking
from ironic_plugin.plan import unmasking
from ironic_plugin.plan.masking import MASK
from tests.steps import bios
from tests.steps import step


def arguments(secret):
    return {
        'admin_pass': secret,
        'settings': [
            {'name': 'SetupPassword', 'value': secret},
            {'value': secret, 'name': 'AdminPass'},
            {'name': 'PciPassthrough', 'value': 'Enabled'},
        ],
        'files': [{'path': '/etc/key', 'content': secret, 'mode': 384}],
    }


def firmware(url):
    return step('firmware.update', 110, settings=[{'url': url}])


SECRETS = strategies.text(min_size=1) | strategies.integers(min_value=0)


class MaskingTest(unittest.TestCase):
    def test_secrets_are_hidden_at_any_depth_and_nothing_else_is(self):
        self.assertEqual(arguments(MASK), masking.masked(arguments('x9')))
        self.assertEqual(
            firmware(f'https://user:{MASK}@example.org/a'),
            masking.masked(firmware('https://user:x9@example.org/a')),
        )

    @hypothesis.given(SECRETS)
    def test_message_loses_the_secrets_that_it_quotes_by_name(self, secret):
        self.assertEqual(
            f"Can't run {arguments(MASK)}.",
            masking.masked_message(f"Can't run {arguments(secret)}."),
        )

    def test_message_that_is_cut_off_in_a_secret_loses_its_start(self):
        self.assertEqual(
            f"{{'SysPassword': '{MASK}'",
            masking.masked_message("{'SysPassword': 'hunt"),
        )

    def test_message_loses_the_known_secrets_that_it_quotes_alone(self):
        for secret, message, expected in (
            ('x9', 'Not x9, at https://u:y8@a', 'Not #, at https://u:#@a'),
            ('a\\b\'c"', repr('a\\b\'c"'), "'#'"),
            (1234, 'PIN 1234 is weak', 'PIN # is weak'),
            (1, 'Priority 110 got 1', 'Priority 110 got #'),
        ):
            self.assertEqual(
                expected.replace('#', MASK),
                masking.scrubbed(message, [bios(AdminPassword=secret)]),
            )


class UnmaskingTest(unittest.TestCase):
    @hypothesis.given(SECRETS)
    def test_steps_that_are_reordered_and_written_back_keep_their_secrets(
        self, secret
    ):
        stored = [
            step('vendor.any', 90, **arguments(secret)),
            firmware('https://user:x9@example.org/a'),
        ]
        self.assertEqual(
            stored[::-1],
            unmasking.restored(masking.masked(stored)[::-1], stored),
        )

    def test_mask_stays_unless_it_stands_for_exactly_one_secret(self):
        for stored, written in (
            ([bios(SysPassword='a')], bios(SetupPassword=MASK)),
            (
                [bios(SysPassword='a'), bios(SysPassword='b')],
                bios(SysPassword=MASK),
            ),
            (
                [firmware('https://user:x9@example.org/a')],
                firmware(f'https://user:{MASK}@example.net/a'),
            ),
        ):
            self.assertEqual([written], unmasking.restored([written], stored))
            self.assertTrue(unmasking.has_mask(written))

    def test_asterisks_in_a_file_or_a_password_are_no_mask(self):
        for text in ('*' * 40, f'a{MASK}b'):
            self.assertFalse(
                unmasking.has_mask(step('vendor.any', 90, **arguments(text)))
            )
