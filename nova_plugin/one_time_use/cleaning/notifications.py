"""The versioned notification of each clean, sent from the ledger."""

from typing import Any

from nova import context
from nova import rpc
from oslo_versionedobjects import base
from oslo_versionedobjects import fields

from nova_plugin.one_time_use import ledger as ledgers
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import views

_SOURCE = 'outfitter-device-cleaner'
_EVENT = 'otu_device.clean'


@base.VersionedObjectRegistry.register_if(False)
class DeviceCleanPayload(base.VersionedObject):
    # The envelope is that of Nova's own payloads, which listeners know.
    OBJ_SERIAL_NAMESPACE = 'nova_object'
    OBJ_PROJECT_NAMESPACE = 'outfitter'
    VERSION = '1.0'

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
        'result': fields.EnumField([x.value for x in records.Result]),
        'reason': fields.StringField(nullable=True),
    }


def _payload(host: str, event: records.Event) -> Any:
    shown = views.event(event)
    values = {'host': host, **shown, **shown['clean']}
    payload = DeviceCleanPayload(
        **{x: values[x] for x in DeviceCleanPayload.fields}
    )
    payload.obj_reset_changes()
    return payload.obj_to_primitive()


def send(ledger: ledgers.Ledger, host: str) -> None:
    """Announce the cleans that have not been. A crash may repeat one."""
    for number, event in ledger.unsent().items() if ledger.exists() else ():
        assert event.clean
        notifier = rpc.get_versioned_notifier(f'{_SOURCE}:{host}')
        notify, phase = notifier.error, 'error'
        if event.clean.result is records.Result.SUCCEEDED:
            notify, phase = notifier.info, 'end'
        notify(
            context.get_admin_context(),
            f'{_EVENT}.{phase}',
            _payload(host, event),
        )
        ledger.mark_sent(number)
