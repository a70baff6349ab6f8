"""``/otu-devices``: the one-time-use devices of every compute host."""

from collections.abc import Callable
import functools
from typing import Any

from nova import exception
from nova.api import validation
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
import oslo_messaging

from nova_plugin import rpcapi
from nova_plugin.api import faults
from nova_plugin.api import otu_hosts
from nova_plugin.api import otu_views
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.one_time_use import views
from outfitter import errors
from outfitter import microversion

_SINCE = microversion.Version(1, 2)
_NEW_SINCE = microversion.Version(1, 5)
_RETIRE_SINCE = microversion.Version(1, 5)
_QUERY = {
    'type': 'object',
    'properties': {
        'host': parameter_types.single_param(parameter_types.fqdn),
        'state': parameter_types.single_param({'enum': views.STATES}),
    },
    'additionalProperties': False,
}
_REASON = {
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
        self._hosts = otu_hosts.OtuHosts()
        self._rpc = self._hosts.rpc

    @wsgi.expected_errors((400, 404))
    @validation.query_schema(_QUERY)
    def index(self, req: wsgi.Request) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.LIST_OTU_DEVICES)
        host, state = req.GET.get('host'), req.GET.get('state')
        builder = _view_builder(req)
        if state not in (None, *builder.states):
            raise faults.Refusal(
                errors.Code.REQUEST_INVALID,
                f'This API version does not have the state {state}.',
            )
        try:
            found = self._hosts.list_devices(context, host)
        except exception.HostMappingNotFound:
            raise _no_such_host(host) from None
        devices = [
            builder.device(view['host'], view) for view in found.devices
        ]
        return {
            'otu_devices': [
                device
                for device in devices
                if state in (None, device['state'])
            ],
            'silent_hosts': [
                {'host': name, 'status': status}
                for name, status in found.silent.items()
            ],
        }

    @wsgi.expected_errors((404, 409))
    def show(self, req: wsgi.Request, host: str, id: str) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.SHOW_OTU_DEVICE)
        show = functools.partial(
            self._rpc.show_otu_device, timeout=otu_hosts.RPC_TIMEOUT
        )
        return _one(req, *self._ask(show, context, host, id))

    @wsgi.response(202)
    @wsgi.expected_errors((400, 404, 409))
    def clean(
        self, req: wsgi.Request, host: str, id: str, body: Any = None
    ) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.CLEAN_OTU_DEVICE)
        _refuse_body(body)
        clean = self._rpc.clean_otu_device
        return _one(req, *self._ask(clean, context, host, id))

    @wsgi.response(202)
    @wsgi.expected_errors((400, 404, 409))
    def clean_new(
        self, req: wsgi.Request, host: str, body: Any = None
    ) -> dict[str, Any]:
        context = versions.authorize(
            req, _NEW_SINCE, policies.CLEAN_OTU_DEVICE
        )
        _refuse_body(body)
        clean = self._rpc.clean_new_otu_devices
        return _many(req, *self._ask(clean, context, host))

    @wsgi.expected_errors((400, 404, 409))
    @validation.schema(_REASON)
    def release(
        self, req: wsgi.Request, host: str, id: str, body: dict[str, Any]
    ) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.RELEASE_OTU_DEVICE)
        release = self._rpc.release_otu_device
        return _one(
            req, *self._ask(release, context, host, id, body['reason'])
        )

    @wsgi.expected_errors((400, 404, 409))
    @validation.schema(_REASON)
    def release_new(
        self, req: wsgi.Request, host: str, body: dict[str, Any]
    ) -> dict[str, Any]:
        context = versions.authorize(
            req, _NEW_SINCE, policies.RELEASE_OTU_DEVICE
        )
        release = self._rpc.release_new_otu_devices
        return _many(req, *self._ask(release, context, host, body['reason']))

    @wsgi.expected_errors((400, 404, 409))
    @validation.schema(_REASON)
    def retire(
        self, req: wsgi.Request, host: str, id: str, body: dict[str, Any]
    ) -> dict[str, Any]:
        context = versions.authorize(
            req, _RETIRE_SINCE, policies.RETIRE_OTU_DEVICE
        )
        retire = self._rpc.retire_otu_device
        return _one(req, *self._ask(retire, context, host, id, body['reason']))

    def _ask(
        self, call: Callable[..., Any], context: Any, host: str, *args: str
    ) -> tuple[str, Any]:
        """Return the host's name as Nova spells it, and its answer."""
        try:
            context, host = self._hosts.target_host(context, host)
            return host, call(context, host, *args)
        except exception.HostMappingNotFound:
            raise _no_such_host(host) from None
        except exception.ServiceUnavailable:
            raise faults.Refusal(
                errors.Code.HOST_DOWN, f'Host {host} is down. Try again later.'
            ) from None
        except oslo_messaging.MessagingTimeout:
            raise faults.Refusal(
                errors.Code.HOST_TIMEOUT,
                f'Host {host} did not answer. It may still make a change that '
                f'was asked for.',
            ) from None
        except (exception.Invalid, exception.NotFound) as exc:
            raise faults.Refusal(_code_of(exc), exc.format_message()) from None


def _code_of(refusal: exception.NovaException) -> errors.Code:
    """Return the error code of a host's refusal."""
    if isinstance(refusal, rpcapi.HostUnsupported):
        return errors.Code.HOST_UNSUPPORTED
    if isinstance(refusal, exception.NotFound):
        return errors.Code.OTU_DEVICE_NOT_FOUND
    # An older host sends no code, and a newer one may send an unknown one.
    sent = refusal.kwargs.get('error_code')
    return next(
        (code for code in errors.Code if code == sent),
        errors.Code.REQUEST_CONFLICT,
    )


def _view_builder(req: wsgi.Request) -> otu_views.ViewBuilder:
    return otu_views.ViewBuilder(versions.of(req) or _SINCE)


def _one(
    req: wsgi.Request, host: str, device: dict[str, Any]
) -> dict[str, Any]:
    return {'otu_device': _view_builder(req).device(host, device)}


def _many(
    req: wsgi.Request, host: str, devices: list[dict[str, Any]]
) -> dict[str, Any]:
    builder = _view_builder(req)
    return {'otu_devices': [builder.device(host, view) for view in devices]}


def _refuse_body(body: Any) -> None:
    if body:
        raise faults.Refusal(
            errors.Code.REQUEST_INVALID, 'This request takes no body.'
        )


def _no_such_host(host: str | None) -> faults.Refusal:
    return faults.Refusal(
        errors.Code.HOST_NOT_FOUND, f'There is no compute host {host}.'
    )
