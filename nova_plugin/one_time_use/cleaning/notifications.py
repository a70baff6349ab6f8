"""The versioned notification of each clean, sent from the ledger."""

from typing import Any

from nova import context
from nova import rpc
from oslo_versionedobjects import base
from oslo_versionedobjects import fields

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import views
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.store.schema import Channel

_SOURCE = 'outfitter-device-cleaner'
_EVENT_TYPE = 'otu_device.clean'


@base.VersionedObjectRegistry.register_if(False)
class DeviceCleanPayload(base.VersionedObject):
    # The envelope is that of Nova's own payloads, which listeners know.
    OBJ_SERIAL_NAMESPACE = 'nova_object'
    OBJ_PROJECT_NAMESPACE = 'outfitter'
    # 1.1 added reason_code.
    VERSION = '1.1'

    fields = {
        'host': fields.StringField(),
        'address': fields.StringField(),
        'serial': fields.StringField(nullable=True),
        'resource_class': fields.StringField(nullable=True),
        'instance_id': fields.StringField(nullable=True),
        'project_id': fields.StringField(nullable=True),
        'method': fields.StringField(nullable=True),
        'started_at': fields.StringField(),
        'finished_at': fields.StringField(),
        'result': fields.EnumField(
            [result.value for result in records.Result]
        ),
        'reason': fields.StringField(nullable=True),
        'reason_code': fields.StringField(nullable=True),
    }


def _payload(host: str, entry: records.HistoryEntry) -> Any:
    shown = views.history_entry(entry)
    values = {'host': host, **shown, **shown['clean']}
    payload = DeviceCleanPayload(
        **{name: values[name] for name in DeviceCleanPayload.fields}
    )
    payload.obj_reset_changes()
    return payload.obj_to_primitive()


def send(ledger: Ledger, host: str) -> None:
    """Send each notification that is unsent. A crash may repeat one."""
    unsent = ledger.unsent(Channel.CLEANS) if ledger.exists() else {}
    for number, entry in unsent.items():
        assert entry.clean
        notifier = rpc.get_versioned_notifier(f'{_SOURCE}:{host}')
        notify, phase = notifier.error, 'error'
        if entry.clean.result is records.Result.SUCCEEDED:
            notify, phase = notifier.info, 'end'
        notify(
            context.get_admin_context(),
            f'{_EVENT_TYPE}.{phase}',
            _payload(host, entry),
        )
        ledger.mark_sent(Channel.CLEANS, [number])
