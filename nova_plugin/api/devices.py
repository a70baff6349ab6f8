"""``/servers/{server_id}/devices``: a server's NICs and disks, and tags."""

import dataclasses
from typing import Any

from nova import exception
from nova.api import validation
from nova.api.openstack import common
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
from nova.compute import api
from nova.compute import vm_states
import webob.exc

from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.compute import rpc
from nova_plugin.device_tags import characters
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import inventory
from nova_plugin.device_tags import records
from nova_plugin.device_tags import stored
from outfitter import microversion

_SINCE = microversion.Version(1, 1)
_UPDATE = {
    'type': 'object',
    'properties': {
        'device': {
            'type': 'object',
            'properties': {
                'tag': {**parameter_types.tag, 'type': ['string', 'null']}
            },
            'required': ['tag'],
            'additionalProperties': False,
        }
    },
    'required': ['device'],
    'additionalProperties': False,
}


class ComputeAPI(api.API):
    def __init__(self) -> None:
        super().__init__()
        self._hosts = rpc.Client()

    @api.check_instance_lock
    @api.check_instance_state(
        vm_state=[
            vm_states.ACTIVE,
            vm_states.PAUSED,
            vm_states.STOPPED,
            vm_states.SUSPENDED,
        ]
    )
    @api.check_instance_host(check_is_up=True)
    def set_device_tag(
        self, context: Any, instance: Any, device_id: str, tag: str | None
    ) -> None:
        self._hosts.set_device_tag(context, instance, device_id, tag)


class DevicesController(wsgi.Controller):
    def __init__(self) -> None:
        super().__init__()
        self.compute_api = ComputeAPI()

    @wsgi.expected_errors(404)
    def index(self, req: wsgi.Request, server_id: str) -> dict[str, Any]:
        context, instance = self._open(req, server_id, policies.LIST_DEVICES)
        return {'devices': [_view(x) for x in _devices(context, instance)]}

    @wsgi.expected_errors(404)
    def show(
        self, req: wsgi.Request, server_id: str, id: str
    ) -> dict[str, Any]:
        context, instance = self._open(req, server_id, policies.SHOW_DEVICE)
        return {'device': _view(_device(context, instance, id))}

    @wsgi.expected_errors((400, 404, 409))
    @validation.schema(_UPDATE)
    def update(
        self, req: wsgi.Request, server_id: str, id: str, body: dict[str, Any]
    ) -> dict[str, Any]:
        context, instance = self._open(req, server_id, policies.UPDATE_DEVICE)
        tag = body['device']['tag']
        characters.check([tag])
        device = _device(context, instance, id)
        if inventory.is_unrecorded(id):
            raise webob.exc.HTTPConflict(
                explanation=f'Nova keeps no record of {id} to put a tag in.'
            )
        try:
            self.compute_api.set_device_tag(context, instance, id, tag)
        except exception.ValidationError:
            raise
        except exception.InstanceIsLocked as exc:
            raise webob.exc.HTTPConflict(
                explanation=exc.format_message()
            ) from None
        except exception.InstanceInvalidState as exc:
            common.raise_http_conflict_for_instance_invalid_state(
                exc, 'set_device_tag', server_id
            )
        except exception.ServiceUnavailable:
            raise webob.exc.HTTPConflict(
                explanation="The server's host is down. Try again later."
            ) from None
        except exception.Invalid as exc:
            raise webob.exc.HTTPConflict(
                explanation=exc.format_message()
            ) from None
        except exception.NotFound as exc:
            raise webob.exc.HTTPNotFound(
                explanation=exc.format_message()
            ) from None
        return {'device': _view(dataclasses.replace(device, tag=tag))}

    def _open(
        self, req: wsgi.Request, server_id: str, rule: str
    ) -> tuple[Any, Any]:
        """Return the context, in the server's cell, and the server."""
        versions.require(req, _SINCE)
        context = req.environ['nova.context']
        instance = common.get_instance(self.compute_api, context, server_id)
        policies.register()
        context.can(rule, target={'project_id': instance.project_id})
        return context, instance


def _devices(context: Any, instance: Any) -> list[devices.Device]:
    """Return the devices of the database, with what their host has seen."""
    if 'id' not in instance:
        return []  # It is not in a cell yet.
    known = instance.host and stored.decode(
        stored.load(context, instance.uuid)
    )
    seen = {x.id: x for x in known.devices} if known else {}
    return [
        dataclasses.replace(seen.get(x.id, x), tag=x.tag)
        for x in records.Records(context, instance).devices()
    ] + [x for x in seen.values() if inventory.is_unrecorded(x.id)]


def _device(context: Any, instance: Any, device_id: str) -> devices.Device:
    for device in _devices(context, instance):
        if device.id == device_id:
            return device
    raise webob.exc.HTTPNotFound(
        explanation=f'Server {instance.uuid} has no device {device_id}.'
    )


def _view(device: devices.Device) -> dict[str, Any]:
    return {
        'id': device.id,
        'type': device.type,
        'source': device.source,
        'tag': device.tag,
        'name': device.name,
        'mac': device.mac,
        'serial': device.serial,
        **{
            x.name: getattr(device.location, x.name, None)
            for x in dataclasses.fields(devices.Location)
        },
    }
