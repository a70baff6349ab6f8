"""``/extra-specs``: the definitions that extra specs are checked against."""

from typing import Any

from nova.api.openstack import wsgi
import webob.exc

from nova_plugin.api import policies
from nova_plugin.api import validation
from nova_plugin.api import versions
from nova_plugin.extra_specs import prose
from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs.definitions import Definition
from outfitter import microversion

_SINCE = microversion.Version(1, 3)


class DefinitionsController(wsgi.Controller):
    def __init__(self) -> None:
        super().__init__()
        # A broken definition is reported, and the patterns compiled, as the
        # service starts.
        validation.registry()
        validation.stock_validators()

    @wsgi.expected_errors(404)
    def index(self, req: wsgi.Request) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.LIST_EXTRA_SPECS)
        found = sorted(validation.registry().definitions, key=lambda x: x.name)
        return {'extra_specs': [_view(x) for x in found]}

    @wsgi.expected_errors(404)
    def show(self, req: wsgi.Request, id: str) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.SHOW_EXTRA_SPEC)
        known = validation.registry()
        name = id[: registry.MAX_LENGTH + 1]
        if definition := known.named(name):
            return {'extra_spec': _view(definition)}
        near = known.suggest(name)
        raise webob.exc.HTTPNotFound(
            explanation=f'{name!r} is not a known extra spec.'
            + (f' Did you mean {near!r}?' if near else '')
        )


def _view(definition: Definition) -> dict[str, Any]:
    return {
        'name': definition.name,
        'description': prose.plain(definition.description),
        'parameters': [
            {
                'name': name,
                'pattern': x.pattern,
                'description': prose.plain(x.description),
            }
            for name, x in definition.parameters.items()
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
