"""``/flavor-checks``: checking whole flavors, without storing them."""

from collections.abc import Iterator
from typing import Any

from nova.api import validation
from nova.api.openstack import wsgi
from nova.db import constants

from nova_plugin.api import extra_spec_validation
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import combinations
from outfitter import microversion

_SINCE = microversion.Version(1, 3)
_MAX_FLAVORS = 100
_MINIMUM_SIZES = {'vcpus': 1, 'ram': 1, 'disk': 0, 'ephemeral': 0, 'swap': 0}
_FLAVOR_SCHEMA = {
    'type': 'object',
    'properties': {
        'extra_specs': {
            'type': 'object',
            'additionalProperties': {'type': ['string', 'number']},
            'maxProperties': extra_spec_validation.MAX_SPECS,
        },
        **{
            name: {
                'type': 'integer',
                'minimum': minimum,
                'maximum': constants.MAX_INT,
            }
            for name, minimum in _MINIMUM_SIZES.items()
        },
    },
    'required': ['extra_specs'],
    'additionalProperties': False,
}
_CREATE_SCHEMA = {
    'type': 'object',
    'properties': {
        'flavors': {
            'type': 'array',
            'items': _FLAVOR_SCHEMA,
            'maxItems': _MAX_FLAVORS,
        }
    },
    'required': ['flavors'],
    'additionalProperties': False,
}


class FlavorChecksController(wsgi.Controller):
    @wsgi.expected_errors((400, 404))
    @validation.schema(_CREATE_SCHEMA)
    def create(
        self, req: wsgi.Request, body: dict[str, Any]
    ) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.CHECK_FLAVORS)
        spec_validation = extra_spec_validation.Validation.for_request(
            req, extra_spec_validation.DEFAULT
        )
        flavors = []
        for flavor in body['flavors']:
            results = _check(spec_validation, flavor)
            flavors.append({'findings': [_view(*item) for item in results]})
        return {'flavors': flavors}


def _check(
    spec_validation: extra_spec_validation.Validation, flavor: dict[str, Any]
) -> Iterator[tuple[checks.Severity, checks.Finding]]:
    specs = {key: str(value) for key, value in flavor['extra_specs'].items()}
    yield from spec_validation.check(specs)
    sizes = {
        name: int(flavor[name]) for name in _MINIMUM_SIZES if name in flavor
    }
    is_sized = 'vcpus' in sizes and 'ram' in sizes
    if spec_validation.mode is checks.Mode.OFF or not is_sized:
        return
    registry = extra_spec_validation.get_registry()
    invalid_keys = {
        finding.key
        for key, value in specs.items()
        for finding in registry.examine(key, value)
        if finding.kind in (checks.Kind.BAD_VALUE, checks.Kind.UNSTORABLE)
    }
    for finding in combinations.examine(sizes, specs, invalid_keys):
        yield checks.Severity.ADVICE, finding


def _view(
    severity: checks.Severity, finding: checks.Finding
) -> dict[str, Any]:
    return {
        'key': finding.key,
        'severity': severity.value,
        'problem': finding.problem,
        'fix': finding.fix,
    }
