"""``/flavor-checks``: whole flavors checked, and nothing stored."""

from collections.abc import Iterator
from typing import Any

from nova.api import validation as schemas
from nova.api.openstack import wsgi
from nova.db import constants

from nova_plugin.api import policies
from nova_plugin.api import validation
from nova_plugin.api import versions
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import combinations
from outfitter import microversion

_SINCE = microversion.Version(1, 3)
_MAX_FLAVORS = 100
_SIZES = {'vcpus': 1, 'ram': 1, 'disk': 0, 'ephemeral': 0, 'swap': 0}
_FLAVOR = {
    'type': 'object',
    'properties': {
        'extra_specs': {
            'type': 'object',
            'additionalProperties': {'type': ['string', 'number']},
            'maxProperties': validation.MAX_SPECS,
        },
        **{
            x: {'type': 'integer', 'minimum': y, 'maximum': constants.MAX_INT}
            for x, y in _SIZES.items()
        },
    },
    'required': ['extra_specs'],
    'additionalProperties': False,
}
_CREATE = {
    'type': 'object',
    'properties': {
        'flavors': {
            'type': 'array',
            'items': _FLAVOR,
            'maxItems': _MAX_FLAVORS,
        }
    },
    'required': ['flavors'],
    'additionalProperties': False,
}


class FlavorChecksController(wsgi.Controller):
    @wsgi.expected_errors((400, 404))
    @schemas.schema(_CREATE)
    def create(
        self, req: wsgi.Request, body: dict[str, Any]
    ) -> dict[str, Any]:
        versions.authorize(req, _SINCE, policies.CHECK_FLAVORS)
        judge = validation.Judge.of(req, validation.DEFAULT)
        return {
            'flavors': [
                {'findings': [_view(*x) for x in _findings(judge, flavor)]}
                for flavor in body['flavors']
            ]
        }


def _findings(
    judge: validation.Judge, flavor: dict[str, Any]
) -> Iterator[tuple[checks.Severity, checks.Finding]]:
    specs = {x: str(y) for x, y in flavor['extra_specs'].items()}
    yield from judge.judge(specs)
    sizes = {x: int(flavor[x]) for x in _SIZES if x in flavor}
    if judge.mode is checks.Mode.OFF or not {'vcpus', 'ram'} <= set(sizes):
        return
    faulty = {
        x.key
        for item in specs.items()
        for x in validation.registry().examine(*item)
        if x.kind in (checks.Kind.BAD_VALUE, checks.Kind.UNSTORABLE)
    }
    for finding in combinations.examine(sizes, specs, faulty):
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
