"""``/extra-specs``: the definitions that extra specs are checked against."""

from collections.abc import Sequence
import operator
from typing import Any

from nova.api import validation
from nova.api.openstack import common
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
import nova.conf

from nova_plugin.api import extra_spec_validation
from nova_plugin.api import faults
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import markup
from nova_plugin.extra_specs.definitions import Definition
from outfitter import errors
from outfitter import microversion

CONF = nova.conf.CONF

_SINCE = microversion.Version(1, 3)
_PAGES_SINCE = microversion.Version(1, 5)
_QUERY_SCHEMA = {
    'type': 'object',
    'properties': {
        'limit': parameter_types.single_param(
            parameter_types.non_negative_integer
        ),
        'marker': parameter_types.single_param({'type': 'string'}),
    },
    # The versions without pages take any parameter.
    'additionalProperties': True,
}


class ViewBuilder(common.ViewBuilder):
    def page(
        self, req: wsgi.Request, definitions: Sequence[Definition]
    ) -> dict[str, Any]:
        """Return the definitions whose names come after the marker."""
        limit, marker = common.get_limit_and_marker(req)
        limit = limit or CONF.api.max_limit
        rest = [item for item in definitions if item.name > (marker or '')]
        body: dict[str, Any] = {'extra_specs': list(map(_view, rest[:limit]))}
        if len(rest) > limit:
            last = rest[limit - 1].name
            href = self._get_next_link(req, last, 'extra-specs')
            body['extra_specs_links'] = [{'rel': 'next', 'href': href}]
        return body


class ExtraSpecsController(wsgi.Controller):
    def __init__(self) -> None:
        super().__init__()
        # Report broken definitions and compile patterns as the API starts.
        extra_spec_validation.get_registry()
        extra_spec_validation.get_nova_validators()

    @wsgi.expected_errors((400, 404))
    @validation.query_schema(_QUERY_SCHEMA)
    def index(self, req: wsgi.Request) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.LIST_EXTRA_SPECS)
        definitions = sorted(
            extra_spec_validation.get_registry().definitions,
            key=operator.attrgetter('name'),
        )
        if (versions.of(req) or _SINCE) < _PAGES_SINCE:
            return {'extra_specs': list(map(_view, definitions))}
        return ViewBuilder().page(req, definitions)

    @wsgi.expected_errors(404)
    def show(self, req: wsgi.Request, id: str) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.SHOW_EXTRA_SPEC)
        registry = extra_spec_validation.get_registry()
        name = id[: checks.MAX_LENGTH + 1]
        if definition := registry.named(name):
            return {'extra_spec': _view(definition)}
        message = f'{name!r} is not a known extra spec.'
        if suggestion := registry.suggest(name):
            message += f' Did you mean {suggestion!r}?'
        raise faults.Refusal(errors.Code.EXTRA_SPEC_NOT_FOUND, message)


def _view(definition: Definition) -> dict[str, Any]:
    return {
        'name': definition.name,
        'description': markup.plain_text(definition.description),
        'parameters': [
            {
                'name': name,
                'pattern': parameter.pattern,
                'description': markup.plain_text(parameter.description),
            }
            for name, parameter in definition.parameters.items()
        ],
        'value': {
            **definition.rule.schema(),
            'description': definition.rule.describe(),
        },
        'status': definition.status,
        'replacement': definition.replacement,
        'drivers': list(definition.drivers),
        'requires': list(definition.requires),
        'source': definition.source,
    }
