"""``/servers/{server_id}/devices``: a server's NICs and disks, and tags."""

import dataclasses
import functools
from typing import Any

from nova import exception
from nova import objects
from nova.api import validation
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
from nova.compute import api
from nova.compute import utils as compute_utils
from nova.compute import vm_states
import nova.conf

from nova_plugin import rpcapi
from nova_plugin.api import device_tags
from nova_plugin.api import hosts
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import inventory
from nova_plugin.device_tags import listing
from nova_plugin.device_tags import refusals
from nova_plugin.device_tags import rendering
from nova_plugin.device_tags import tag_rules
from outfitter import errors
from outfitter import microversion

CONF = nova.conf.CONF

_SINCE = microversion.Version(1, 1)
_EFFECT_SINCE = microversion.Version(1, 5)
_ACTION = 'set_device_tag'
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


# The codes of errors that come without one: Nova's own, and those of a host of
# an earlier release. The first class that matches decides.
_CODES = (
    (exception.InstanceIsLocked, errors.Code.SERVER_LOCKED),
    (exception.InstanceInvalidState, errors.Code.SERVER_INVALID_STATE),
    (exception.InstanceNotFound, errors.Code.SERVER_NOT_FOUND),
    (exception.DeviceNotFound, errors.Code.SERVER_DEVICE_NOT_FOUND),
    (exception.ValidationError, errors.Code.TAG_DUPLICATE),
    (rpcapi.HostUnsupported, errors.Code.HOST_UNSUPPORTED),
    (exception.NotFound, errors.Code.RESOURCE_NOT_FOUND),
    (exception.Invalid, errors.Code.REQUEST_CONFLICT),
)


class ComputeAPI(api.API):
    def __init__(self) -> None:
        super().__init__()
        self._outfitter_rpcapi = rpcapi.Client()
        self._hosts = hosts.Hosts(self._outfitter_rpcapi)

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
    ) -> str:
        """Change a tag, and return when that takes effect in the guest."""
        placed = objects.InstanceMapping.get_by_instance_uuid(
            context, instance.uuid
        )
        host = objects.HostMapping(
            host=instance.host, cell_mapping=placed.cell_mapping
        )
        set_tag = functools.partial(
            self._outfitter_rpcapi.set_device_tag,
            instance_id=instance.uuid,
            device_id=device_id,
            tag=tag,
        )
        objects.InstanceAction.action_start(
            context, instance.uuid, _ACTION, want_result=False
        )
        with compute_utils.EventReporter(
            context, f'api_{_ACTION}', CONF.host, instance.uuid
        ):
            effect = self._hosts.change(context, host, set_tag)
        # A host of an earlier release gives no guest rules, and says nothing.
        return effect or devices.Effect.NOW.value


class DevicesController(wsgi.Controller):
    def __init__(self) -> None:
        super().__init__()
        self.compute_api = ComputeAPI()

    @wsgi.expected_errors(404)
    @device_tags.answers_refusals
    def index(self, req: wsgi.Request, server_id: str) -> dict[str, Any]:
        context, instance = self._authorize(
            req, server_id, policies.LIST_DEVICES
        )
        attached = listing.all_devices(context, instance)
        return {'devices': [rendering.for_api(device) for device in attached]}

    @wsgi.expected_errors(404)
    @device_tags.answers_refusals
    def show(
        self, req: wsgi.Request, server_id: str, id: str
    ) -> dict[str, Any]:
        context, instance = self._authorize(
            req, server_id, policies.SHOW_DEVICE
        )
        return {'device': rendering.for_api(_find(context, instance, id))}

    @wsgi.expected_errors((400, 404, 409))
    @device_tags.answers_refusals
    @validation.schema(_UPDATE)
    def update(
        self, req: wsgi.Request, server_id: str, id: str, body: dict[str, Any]
    ) -> dict[str, Any]:
        context, instance = self._authorize(
            req, server_id, policies.UPDATE_DEVICE
        )
        tag = body['device']['tag']
        tag_rules.check_characters([tag])
        device = _find(context, instance, id)
        if inventory.has_no_row(id):
            raise refusals.refusal(
                errors.Code.SERVER_DEVICE_UNTAGGABLE,
                f'Disk {id} cannot be tagged, because Nova has no block '
                f'device mapping for it.',
            )
        try:
            effect = self.compute_api.set_device_tag(
                context, instance, id, tag
            )
        except exception.ServiceUnavailable:
            raise refusals.refusal(
                errors.Code.HOST_DOWN,
                "The server's host is down. Try again later.",
            ) from None
        except (exception.Invalid, exception.NotFound) as exc:
            raise refusals.refusal(_code(exc), exc.format_message()) from None
        view = rendering.for_api(dataclasses.replace(device, tag=tag))
        if (versions.of(req) or _SINCE) >= _EFFECT_SINCE:
            view['takes_effect'] = effect
        return {'device': view}

    def _authorize(
        self, req: wsgi.Request, server_id: str, rule: str
    ) -> tuple[Any, Any]:
        """Return the context, set to the server's cell, and the server."""
        versions.require(req, _SINCE)
        context = req.environ['nova.context']
        try:
            instance = self.compute_api.get(
                context, server_id, expected_attrs=['device_metadata']
            )
        except exception.InstanceNotFound as exc:
            raise refusals.refusal(
                errors.Code.SERVER_NOT_FOUND, exc.format_message()
            ) from None
        policies.register()
        context.can(rule, target={'project_id': instance.project_id})
        return context, instance


def _find(context: Any, instance: Any, device_id: str) -> devices.Device:
    for device in listing.all_devices(context, instance):
        if device.id == device_id:
            return device
    raise refusals.refusal(
        errors.Code.SERVER_DEVICE_NOT_FOUND,
        f'Server {instance.uuid} has no device {device_id}.',
    )


def _code(error: Any) -> errors.Code:
    """Return the error code for a change of tag that was refused."""
    if code := refusals.code_of(error):
        return code
    # Nova raises InstanceInvalidState for a task state too.
    if error.kwargs.get('attr') == 'task_state':
        return errors.Code.SERVER_BUSY
    return next(code for kind, code in _CODES if isinstance(error, kind))
