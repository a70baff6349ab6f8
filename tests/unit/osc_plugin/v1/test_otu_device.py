import unittest
from unittest import mock

from osc_plugin import resources
from osc_plugin.v1 import otu_device

ADDRESS = '0000:81:00.0'


class OutcomeTest(unittest.TestCase):
    def run_command(self, command_class, action, **answer):
        """Return all that a command says, given its host's answer."""
        app = mock.Mock()
        command = command_class(app, None)
        arguments = command.get_parser(action).parse_args(
            ['compute1', ADDRESS, '--reason=Because']
        )
        device = resources.OtuDevice.existing(
            address=ADDRESS, present=True, **answer
        )
        with (
            mock.patch.object(
                resources.OtuDevice, action, return_value=device
            ),
            mock.patch.object(otu_device, 'LOG') as log,
        ):
            command.take_action(arguments)
        return ''.join(
            [call.args[0] for call in app.stdout.write.mock_calls]
            + [call.args[0] % call.args[1:] for call in log.warning.mock_calls]
        )

    def release(self, **answer):
        return self.run_command(
            otu_device.ReleaseOtuDevice, 'release', **answer
        )

    def retire(self, **answer):
        return self.run_command(otu_device.RetireOtuDevice, 'retire', **answer)

    def test_release_of_an_erased_device_is_silent(self):
        self.assertEqual('', self.release(state='available', erased=True))

    def test_release_says_why_a_device_is_still_withheld(self):
        for state in ('quarantined', 'cleaning'):
            self.assertEqual(
                f'Device {ADDRESS} is {state}, and not available. New\\x1b.',
                self.release(state=state, erased=True, reason='New\x1b.'),
            )

    def test_withheld_device_is_still_said_to_be_unerased(self):
        said = self.release(state='cleaning', erased=False, reason=None)
        self.assertIn('NOT erased', said)
        self.assertIn('not available', said)

    def test_retire_doubts_an_erase_that_was_not_verified(self):
        said = self.retire(
            state='retired', erased=True, verified=False, reason='New\x1b.'
        )
        self.assertIn('NOT verified', said)
        self.assertIn('New\\x1b.', said)

    def test_retire_vouches_for_a_verified_erase(self):
        self.assertEqual(
            f'Device {ADDRESS} is retired. It is erased and verified.\n',
            self.retire(state='retired', erased=True, verified=True),
        )


class ShowTest(unittest.TestCase):
    def test_history_shows_the_retirement_of_a_device_in_use(self):
        entry = dict.fromkeys(('reason', 'clean', 'user_id'))
        entry |= {'time': 'T', 'state': 'in-use', 'instance_id': 'web'}
        device = resources.OtuDevice.existing(
            history=[
                entry,
                entry | {'retired': True, 'user_id': 'ann'},
                entry | {'retired': True, 'state': 'retired'},
            ]
        )
        command = otu_device.ShowOtuDevice(mock.Mock(), None)
        arguments = command.get_parser('show').parse_args(['host', ADDRESS])

        with mock.patch.object(
            resources.OtuDevice, 'fetch', return_value=device
        ):
            *_, history = command.take_action(arguments)[1]

        self.assertEqual(
            [
                'T in-use by server web',
                'T in-use by server web (retired) (user ann)',
                'T retired',
            ],
            history.human_readable().splitlines(),
        )
