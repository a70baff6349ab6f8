"""A refusal on the wire. The functional tests' transport encodes none."""

import unittest

from nova import exception
from nova import rpc
from oslo_messaging._drivers import common

from nova_plugin.device_tags import refusals
from outfitter import errors


class RefusalTest(unittest.TestCase):
    def test_class_code_and_message_survive_rpc(self):
        for code, kind in (
            (errors.Code.TAG_DUPLICATE, exception.ValidationError),
            (errors.Code.SERVER_DEVICE_NOT_FOUND, exception.NotFound),
            (errors.Code.SERVER_BUSY, exception.Invalid),
        ):
            sent = refusals.refusal(code, "Tag '100%s\n' is refused.")

            received = common.deserialize_remote_exception(
                common.serialize_remote_exception((type(sent), sent, None)),
                rpc.get_allowed_exmods(),
            )

            self.assertIsInstance(received, kind)
            self.assertIs(code, refusals.code_of(received))
            self.assertEqual(
                r"Tag '100%s\n' is refused.", received.format_message()
            )
