"""A stand-in for the broker, below oslo.messaging's real notifier."""

import json
from unittest import mock

import nova.conf
from oslo_messaging._drivers import impl_fake

CONF = nova.conf.CONF


class MessageQueue:
    """Takes the notifications that are sent to a ``fake://`` transport."""

    def __init__(self, test):
        self.messages = []
        #: Called with each message before it is taken. It may block or raise.
        self.before = lambda message: None
        group = 'oslo_messaging_notifications'
        CONF.set_override('driver', ['messagingv2'], group)
        test.addCleanup(CONF.clear_override, 'driver', group)
        test.enterContext(
            mock.patch.object(
                impl_fake.FakeDriver, 'send_notification', self._take
            )
        )

    def _take(self, target, context, message, version, retry=None):
        message = json.loads(json.dumps(message))
        message.update(topic=target.topic, retry=retry)
        self.before(message)
        self.messages.append(message)

    def data(self):
        return [sent['payload']['nova_object.data'] for sent in self.messages]
