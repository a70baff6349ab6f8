"""``/extra-specs``: the definitions that extra specs are checked against."""

import operator
from typing import Any

from nova.api.openstack import wsgi

from nova_plugin.api import extra_spec_validation
from nova_plugin.api import faults
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import markup
from nova_plugin.extra_specs.definitions import Definition
from outfitter import errors
from outfitter import microversion

_SINCE = microversion.Version(1, 3)


class ExtraSpecsController(wsgi.Controller):
    def __init__(self) -> None:
        super().__init__()
        # Report broken definitions and compile patterns as the API starts.
        extra_spec_validation.get_registry()
        extra_spec_validation.get_nova_validators()

    @wsgi.expected_errors(404)
    def index(self, req: wsgi.Request) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.LIST_EXTRA_SPECS)
        definitions = sorted(
            extra_spec_validation.get_registry().definitions,
            key=operator.attrgetter('name'),
        )
        return {'extra_specs': list(map(_view, definitions))}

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
