"""Sending the ledger's outbox as versioned notifications."""

from collections.abc import Callable
import dataclasses
from typing import Any, Self

from nova import context
from nova import rpc
import nova.conf
import oslo_messaging
from oslo_messaging import transport
from oslo_versionedobjects import base
from oslo_versionedobjects import fields

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import views
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.store.schema import Channel

CONF = nova.conf.CONF


class NotSent(Exception):
    """The message queue did not take a notification. It is still unsent."""


class Payload(base.VersionedObject):
    """What every notification says of an entry in a device's history."""

    # The envelope is that of Nova's own payloads, which listeners know.
    OBJ_SERIAL_NAMESPACE = 'nova_object'
    OBJ_PROJECT_NAMESPACE = 'outfitter'

    fields = {
        'id': fields.StringField(),
        'host': fields.StringField(),
        'address': fields.StringField(),
        'serial': fields.StringField(nullable=True),
        'resource_class': fields.StringField(nullable=True),
        'instance_id': fields.StringField(nullable=True),
        'project_id': fields.StringField(nullable=True),
        'reason': fields.StringField(nullable=True),
        'reason_code': fields.StringField(nullable=True),
        'erased': fields.BooleanField(),
        'verified': fields.BooleanField(),
    }

    @classmethod
    def of(cls, host: str, entry: records.HistoryEntry, **more: Any) -> Self:
        """:param more: The fields that the API's view of the entry lacks."""
        shown = views.history_entry(entry)
        values = {**shown, **(shown['clean'] or {}), **more}
        values.update(id=entry.id, host=host)
        payload = cls(**{name: values[name] for name in cls.fields})
        payload.obj_reset_changes()
        return payload


@dataclasses.dataclass(frozen=True)
class Notification:
    event_type: str
    payload: Payload
    is_error: bool = False


def send(
    ledger: Ledger,
    channel: Channel,
    publisher_id: str,
    describe: Callable[[records.HistoryEntry], Notification],
    retry: int | None = None,
) -> None:
    """Send all that a channel has queued, in order and at least once.

    With versioned notifications off, this only empties the queue.

    :param retry: How often to reconnect to the message queue. The default is
        ``[oslo_messaging_notifications] retry``, which by default is for ever.
    :raises NotSent: At the first notification that could not be sent.
    """
    while unsent := ledger.unsent(channel):
        notifier = _Notifier(publisher_id, retry)
        sent = []
        try:
            for number, entry in unsent.items():
                notifier.send(describe(entry))
                sent.append(number)
        finally:
            if sent:
                ledger.mark_sent(channel, sent)


class _Notifier:
    """Like Nova's versioned notifier, but a failure to send is raised.

    oslo.messaging only logs it, and then returns as it does after a success.
    """

    def __init__(self, publisher_id: str, retry: int | None) -> None:
        is_off = CONF.notifications.notification_format == 'unversioned'
        self._transport = _WatchedTransport(rpc.NOTIFICATION_TRANSPORT)
        self._notifier = oslo_messaging.Notifier(
            self._transport,
            publisher_id,
            driver='noop' if is_off else None,
            serializer=rpc.RequestContextSerializer(None),
            retry=retry,
            topics=CONF.notifications.versioned_notifications_topics,
        )

    def send(self, notification: Notification) -> None:
        notifier = self._notifier
        notify = notifier.error if notification.is_error else notifier.info
        notify(
            context.get_admin_context(),
            notification.event_type,
            notification.payload.obj_to_primitive(),
        )
        if error := self._transport.error:
            raise NotSent(f'The message queue has failed: {error}') from error


class _WatchedTransport(transport.NotificationTransport):
    """Sends through another transport, and keeps the error of a failure."""

    def __init__(self, watched: transport.NotificationTransport) -> None:
        self.conf = watched.conf
        self.error: Exception | None = None
        self._watched = watched

    def _send_notification(self, *args: Any, **kwargs: Any) -> None:
        try:
            self._watched._send_notification(*args, **kwargs)
        except Exception as exc:
            self.error = exc
