"""``/otu-devices``: the one-time-use devices of every compute host."""

from collections.abc import Callable
import functools
from typing import Any

from nova import exception
from nova.api import validation
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
import oslo_messaging
import webob.exc

from nova_plugin.api import fleet
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.one_time_use import views
from outfitter import microversion

_SINCE = microversion.Version(1, 2)
_QUERY = {
    'type': 'object',
    'properties': {
        'host': parameter_types.single_param(parameter_types.fqdn),
        'state': parameter_types.single_param({'enum': views.STATES}),
    },
    'additionalProperties': False,
}
_RELEASE = {
    'type': 'object',
    'properties': {
        'reason': {'type': 'string', 'maxLength': 255, 'pattern': r'\S'}
    },
    'required': ['reason'],
    'additionalProperties': False,
}


class OtuDevicesController(wsgi.Controller):
    def __init__(self) -> None:
        super().__init__()
        self._fleet = fleet.Fleet()
        self._hosts = self._fleet.hosts

    @wsgi.expected_errors((400, 404))
    @validation.query_schema(_QUERY)
    def index(self, req: wsgi.Request) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.LIST_OTU_DEVICES)
        host, state = req.GET.get('host'), req.GET.get('state')
        try:
            found = self._fleet.list(context, host)
        except exception.HostMappingNotFound:
            raise _no_such_host(host) from None
        return {
            'otu_devices': [
                x for x in found.devices if state in (None, x['state'])
            ],
            'silent_hosts': [
                {'host': x, 'status': y} for x, y in found.silent.items()
            ],
        }

    @wsgi.expected_errors((404, 409))
    def show(self, req: wsgi.Request, host: str, id: str) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.SHOW_OTU_DEVICE)
        show = functools.partial(
            self._hosts.show_otu_device, timeout=fleet.PATIENCE
        )
        return self._ask(show, context, host, id)

    @wsgi.response(202)
    @wsgi.expected_errors((400, 404, 409))
    def clean(
        self, req: wsgi.Request, host: str, id: str, body: Any = None
    ) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.CLEAN_OTU_DEVICE)
        if body:
            raise webob.exc.HTTPBadRequest(
                explanation='This request takes no body.'
            )
        return self._ask(self._hosts.clean_otu_device, context, host, id)

    @wsgi.expected_errors((400, 404, 409))
    @validation.schema(_RELEASE)
    def release(
        self, req: wsgi.Request, host: str, id: str, body: dict[str, Any]
    ) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.RELEASE_OTU_DEVICE)
        return self._ask(
            self._hosts.release_otu_device, context, host, id, body['reason']
        )

    def _ask(
        self, call: Callable[..., Any], context: Any, host: str, *args: str
    ) -> dict[str, Any]:
        try:
            context, host = self._fleet.reach(context, host)
            device = call(context, host, *args)
        except exception.HostMappingNotFound:
            raise _no_such_host(host) from None
        except exception.ServiceUnavailable:
            raise webob.exc.HTTPConflict(
                explanation=f'Host {host} is down. Try again later.'
            ) from None
        except oslo_messaging.MessagingTimeout:
            raise webob.exc.HTTPConflict(
                explanation=f'Host {host} did not answer. A change that was '
                f'asked for may yet be made.'
            ) from None
        except exception.NotFound as exc:
            raise webob.exc.HTTPNotFound(
                explanation=exc.format_message()
            ) from None
        except exception.Invalid as exc:
            raise webob.exc.HTTPConflict(
                explanation=exc.format_message()
            ) from None
        return {'otu_device': {'host': host, **device}}


def _no_such_host(host: str | None) -> webob.exc.HTTPNotFound:
    return webob.exc.HTTPNotFound(
        explanation=f'There is no compute host {host}.'
    )
