"""The cleaner's versioned notification of each clean."""

import functools

from oslo_versionedobjects import base
from oslo_versionedobjects import fields

from nova_plugin.one_time_use import notifier
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.store.schema import Channel


@base.VersionedObjectRegistry.register_if(False)
class DeviceCleanPayload(notifier.Payload):
    # 1.1 added id, reason_code, erased, verified and uncovered_bytes.
    VERSION = '1.1'

    fields = {
        'method': fields.StringField(nullable=True),
        'started_at': fields.StringField(),
        'finished_at': fields.StringField(),
        'result': fields.EnumField(
            [result.value for result in records.Result]
        ),
        'uncovered_bytes': fields.IntegerField(nullable=True),
    }


def _describe(host: str, entry: records.HistoryEntry) -> notifier.Notification:
    assert entry.clean, 'only the end of a clean is queued for this channel'
    is_error = entry.clean.result is not records.Result.SUCCEEDED
    return notifier.Notification(
        'otu_device.clean.error' if is_error else 'otu_device.clean.end',
        DeviceCleanPayload.of(host, entry),
        is_error,
    )


def send(ledger: Ledger, host: str, retry: int | None = None) -> None:
    """Send each notification that is unsent, as :func:`notifier.send` does."""
    if ledger.exists():
        notifier.send(
            ledger,
            Channel.CLEANS,
            f'outfitter-device-cleaner:{host}',
            functools.partial(_describe, host),
            retry,
        )
