"""With ``debug = true``, an operator can follow each decision."""

import base64
import logging
from unittest import mock

import fixtures
from keystoneauth1 import session
from oslo_context import context as oslo_context
from oslo_log import formatters

from nova_plugin.one_time_use.cleaning import loop
from tests.functional.nova_plugin.one_time_use import otu

FIRST, SECOND, THIRD = (f'0000:81:0{slot}.0' for slot in range(3))
PASSWORD = 'the-administrators-password'
USER_DATA = base64.b64encode(b'a secret of the tenant').decode()


def keeping_context(function):
    def call(*args, **kwargs):
        context = oslo_context.get_current()
        try:
            return function(*args, **kwargs)
        finally:
            if context:
                context.update_store()

    return call


class DebugLogTest(otu.OtuTestCase):
    def setUp(self):
        super().setUp()
        # Here Placement runs in its caller's thread, where the context of its
        # own request would replace the caller's.
        self.enterContext(
            mock.patch.object(
                session.Session,
                'request',
                keeping_context(session.Session.request),
            )
        )
        self.log = self.useFixture(
            fixtures.FakeLogger(
                'nova_plugin.one_time_use',
                logging.DEBUG,
                # The fixture uses a formatter only if it is given a format.
                format='%(message)s',
                formatter=formatters.ContextFormatter,
            )
        )

    def lines(self, text):
        return [line for line in self.log.output.splitlines() if text in line]

    def request_ids(self, text):
        """Return the request ids of the lines that have this text."""
        return {
            word.strip('[')
            for line in self.lines(text)
            for word in line.split()
            if word.strip('[').startswith('req-')
        }

    def test_quarantines_claims_and_cleans_are_explained(self):
        self.start(count=3)
        self.assertTrue(
            self.lines(
                f'Device {FIRST} is quarantined as new after doubted. '
                f"Reason: 'The host has not seen this device before.'"
            )
        )

        dirty = self.use()
        body = self._build_server(flavor_id=self.flavor, networks='none')
        body |= {'adminPass': PASSWORD, 'user_data': USER_DATA}
        server = self.at_rest(self.api.post_server({'server': body}))
        (taken,) = self.devices_of(server)
        (spare,) = {FIRST, SECOND, THIRD} - {dirty, taken}
        (boot,) = self.api.get_instance_actions(server['id'])
        for decision in (
            f'passes over device {dirty}: it is dirty.',
            f'passes over device {spare}: Placement allocated another device.',
            f'Device {taken} is in-use after claimed.',
        ):
            self.assertIn(boot['request_id'], self.request_ids(decision))

        work = loop.Loop(self.cleaner(), lambda: None, workers=1)
        work.run_once()
        work.run_once()
        for decision in (
            f'{dirty} is dirty, and the cleaner picks it.',
            f'{taken} is in-use, and the cleaner skips it: Only a dirty',
        ):
            self.assertEqual(1, len(self.lines(decision)), decision)
        (clean,) = self.request_ids(f'{dirty} matches the profile test')
        self.assertIn(clean, self.request_ids('after clean-succeeded'))

        for secret in (PASSWORD, USER_DATA):
            self.assertNotIn(secret, self.log.output)
