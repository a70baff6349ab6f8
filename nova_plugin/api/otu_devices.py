"""``/otu-devices``: the one-time-use devices of every compute host."""

from collections.abc import Callable, Iterator
import contextlib
import functools
from typing import Any

from nova import exception
from nova import objects
from nova.api import validation
from nova.api.openstack import common
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
import nova.conf

from nova_plugin import rpcapi
from nova_plugin.api import faults
from nova_plugin.api import hosts
from nova_plugin.api import otu_pages
from nova_plugin.api import otu_views
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.one_time_use import views
from outfitter import errors
from outfitter import microversion

CONF = nova.conf.CONF

_SINCE = microversion.Version(1, 2)
_NEW_SINCE = microversion.Version(1, 5)
_RETIRE_SINCE = microversion.Version(1, 5)
_PAGES_SINCE = microversion.Version(1, 5)
_QUERY = {
    'type': 'object',
    'properties': {
        'host': parameter_types.single_param(parameter_types.fqdn),
        'state': parameter_types.single_param({'enum': views.STATES}),
        'limit': parameter_types.single_param(
            {'type': 'string', 'pattern': '^[0-9]{1,10}$'}
        ),
        'marker': parameter_types.single_param(
            {
                'type': 'string',
                'pattern': otu_pages.MARKER_PATTERN,
                'maxLength': 512,
            }
        ),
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
        self._rpc = rpcapi.Client()
        self._hosts = hosts.Hosts(self._rpc)

    @wsgi.expected_errors((400, 404))
    @validation.query_schema(_QUERY)
    def index(self, req: wsgi.Request) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.LIST_OTU_DEVICES)
        builder = _view_builder(req)
        state = req.GET.get('state')
        if state not in (None, *builder.states):
            raise faults.Refusal(
                errors.Code.REQUEST_INVALID,
                f'This API version does not have the state {state}.',
            )
        marker, host_limit, device_limit = _page_parameters(req)
        mappings = _mappings(context, req.GET.get('host'))
        names = otu_pages.hosts_after(marker, mappings)
        answers = self._hosts.ask_all(
            context,
            [mappings[name] for name in names[:host_limit]],
            self._rpc.list_otu_devices,
        )
        shown = {
            host: builder.answer(host, answer, state)
            for host, answer in answers.items()
        }
        page = otu_pages.fill(marker, names, shown, device_limit)
        return builder.page(req, page)

    @wsgi.expected_errors((404, 409))
    def show(self, req: wsgi.Request, host: str, id: str) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.SHOW_OTU_DEVICE)
        mapping = hosts.find(context, host)
        show = functools.partial(self._rpc.show_otu_device, device=id)
        with _host_refusals():
            device = self._hosts.ask(context, mapping, show)
        return _one(req, mapping.host, device)

    @wsgi.response(202)
    @wsgi.expected_errors((400, 404, 409))
    def clean(
        self, req: wsgi.Request, host: str, id: str, body: Any = None
    ) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.CLEAN_OTU_DEVICE)
        _refuse_body(body)
        clean = self._rpc.clean_otu_device
        return _one(req, *self._change(clean, context, host, device=id))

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
        return _many(req, *self._change(clean, context, host))

    @wsgi.expected_errors((400, 404, 409))
    @validation.schema(_REASON)
    def release(
        self, req: wsgi.Request, host: str, id: str, body: dict[str, Any]
    ) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.RELEASE_OTU_DEVICE)
        release = self._rpc.release_otu_device
        return _one(
            req, *self._change(release, context, host, device=id, **body)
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
        return _many(req, *self._change(release, context, host, **body))

    @wsgi.expected_errors((400, 404, 409))
    @validation.schema(_REASON)
    def retire(
        self, req: wsgi.Request, host: str, id: str, body: dict[str, Any]
    ) -> dict[str, Any]:
        context = versions.authorize(
            req, _RETIRE_SINCE, policies.RETIRE_OTU_DEVICE
        )
        retire = self._rpc.retire_otu_device
        return _one(
            req, *self._change(retire, context, host, device=id, **body)
        )

    def _change(
        self, call: Callable[..., Any], context: Any, host: str, **args: str
    ) -> tuple[str, Any]:
        """Return the host's name as Nova spells it, and its answer."""
        mapping = hosts.find(context, host)
        change = functools.partial(call, **args)
        with _host_refusals():
            return mapping.host, self._hosts.change(context, mapping, change)


def _page_parameters(
    req: wsgi.Request,
) -> tuple[otu_pages.Marker, int | None, int | None]:
    """Return where a page starts, and its most hosts and most devices."""
    if (versions.of(req) or _SINCE) < _PAGES_SINCE:
        if 'limit' in req.GET or 'marker' in req.GET:
            raise faults.Refusal(
                errors.Code.REQUEST_INVALID,
                f'limit and marker need Outfitter API {_PAGES_SINCE}.',
            )
        return otu_pages.START, None, None
    params = common.get_pagination_params(req)
    marker = otu_pages.START
    if 'marker' in params:
        marker = otu_pages.Marker.parse(params['marker'])
    if not params.get('limit'):
        # Each page waits for its silent hosts, so by default it is not cut
        # short by the number of its devices.
        return marker, CONF.api.max_limit, None
    limit = min(params['limit'], CONF.api.max_limit)
    return marker, limit, limit


def _mappings(context: Any, host: str | None) -> dict[str, Any]:
    if host is None:
        found = objects.HostMappingList.get_all(context)
    else:
        found = [hosts.find(context, host)]
    return {mapping.host: mapping for mapping in found}


@contextlib.contextmanager
def _host_refusals() -> Iterator[None]:
    try:
        yield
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
