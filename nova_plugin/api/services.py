"""``/outfitter-services``: Outfitter's services on every compute host."""

from collections.abc import Iterator
import dataclasses
from typing import Any

from nova import objects
from nova.api import validation
from nova.api.openstack import common
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
import nova.conf

from nova_plugin import rpcapi
from nova_plugin.api import cells
from nova_plugin.api import hosts
from nova_plugin.api import policies
from nova_plugin.api import versions
from outfitter import microversion
from outfitter import parts

CONF = nova.conf.CONF

_SINCE = microversion.Version(1, 5)
_QUERY = {
    'type': 'object',
    'properties': {
        'limit': parameter_types.single_param(
            {'type': 'string', 'pattern': '^[0-9]{1,10}$'}
        ),
        'marker': parameter_types.single_param(
            {'type': 'string', 'maxLength': 255}
        ),
    },
    'additionalProperties': False,
}
# The keys are listed, because a host may run a later release than the API.
_REPORTED = ('binary', 'alive', 'version', 'features', 'unsupported_features')
_WITHOUT_REPORT: dict[hosts.Silence | None, dict[str, Any]] = {
    # The host has an earlier Outfitter.
    None: {'alive': True, 'has_outfitter': True},
    hosts.Silence.UNSUPPORTED: {
        'alive': True,
        'has_outfitter': False,
        'features': [],
    },
    hosts.Silence.UNREACHABLE: {'alive': False},
    hosts.Silence.UNKNOWN: {'alive': None},
}


class ServicesController(wsgi.Controller):
    _view_builder_class = common.ViewBuilder

    def __init__(self) -> None:
        super().__init__()
        self._rpc = rpcapi.Client()
        self._hosts = hosts.Hosts(self._rpc)

    @wsgi.expected_errors(400)
    @validation.query_schema(_QUERY)
    def index(self, req: wsgi.Request) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.LIST_SERVICES)
        params = common.get_pagination_params(req)
        most = CONF.api.max_limit
        limit = min(params.get('limit') or most, most)
        remaining = sorted(
            (
                mapping
                for mapping in objects.HostMappingList.get_all(context)
                if mapping.host > params.get('marker', '')
            ),
            key=lambda mapping: mapping.host,
        )
        page = remaining[:limit]
        body = {'services': list(self._services(context, page))}
        if len(remaining) > limit:
            href = self._view_builder._get_next_link(
                req, page[-1].host, 'outfitter-services'
            )
            body['services_links'] = [{'rel': 'next', 'href': href}]
        return body

    def _services(
        self, context: Any, mappings: list[Any]
    ) -> Iterator[dict[str, Any]]:
        answers = self._hosts.ask_all(
            context, mappings, self._rpc.list_services
        )
        # A cell that has just failed is not waited for again.
        roles = self._hosts.roles(
            context,
            [
                mapping
                for mapping in mappings
                if answers[mapping.host] is not hosts.Silence.UNKNOWN
            ],
        )
        for mapping in mappings:
            role = roles.get(mapping.host, cells.Role())
            for fields in _fields(answers[mapping.host]):
                yield dataclasses.asdict(
                    parts.Part(
                        host=mapping.host,
                        disabled=role.is_disabled,
                        needs_outfitter=role.is_hypervisor,
                        **fields,
                    )
                )


def _fields(answer: Any) -> list[dict[str, Any]]:
    """Return what a host's answer, or its silence, says of its services."""
    if isinstance(answer, list):
        return [
            {'has_outfitter': True}
            | {key: report[key] for key in _REPORTED if key in report}
            for report in answer
        ]
    return [{'binary': parts.Binary.COMPUTE.value, **_WITHOUT_REPORT[answer]}]
