"""``/flavor-checks``: checking whole flavors, without storing them."""

from collections.abc import Iterator, Mapping
from typing import Any

from nova import exception
from nova.api import validation
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
from nova.db import constants

from nova_plugin.api import boot_request
from nova_plugin.api import extra_spec_validation
from nova_plugin.api import faults
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.extra_specs import advice
from nova_plugin.extra_specs import causes
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import combinations
from outfitter import errors
from outfitter import microversion

_SINCE = microversion.Version(1, 3)
# This version adds image_id, null for an unknown value, and unbootable.
_DETAILS_SINCE = microversion.Version(1, 5)
_MAX_FLAVORS = 100
_MINIMUM_SIZES = {'vcpus': 1, 'ram': 1, 'disk': 0, 'ephemeral': 0, 'swap': 0}
_FLAVOR_SCHEMA = {
    'type': 'object',
    'properties': {
        'extra_specs': {
            'type': 'object',
            'additionalProperties': {'type': ['string', 'number', 'null']},
            'maxProperties': extra_spec_validation.MAX_SPECS,
        },
        **{
            name: {
                'type': ['integer', 'null'],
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
        },
        'image_id': parameter_types.image_id,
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
        context = versions.authorize(req, _SINCE, policies.CHECK_FLAVORS)
        is_detailed = (versions.of(req) or _SINCE) >= _DETAILS_SINCE
        if not is_detailed and _needs_details(body):
            raise faults.Refusal(
                errors.Code.REQUEST_INVALID,
                f'image_id and null need Outfitter API {_DETAILS_SINCE}.',
            )
        check = _Check(
            context,
            extra_spec_validation.Validation.for_request(
                req, extra_spec_validation.DEFAULT
            ),
            body.get('image_id'),
        )
        return {
            'flavors': [
                {
                    'findings': [
                        _view(severity, finding, is_detailed)
                        for severity, finding in check.findings(flavor)
                    ]
                }
                for flavor in body['flavors']
            ]
        }


class _Check:
    """The checks of one request."""

    def __init__(
        self,
        context: Any,
        spec_validation: extra_spec_validation.Validation,
        image_id: str | None,
    ) -> None:
        self._context = context
        self._validation = spec_validation
        self._image = self._image_meta = None
        if image_id:
            self._image = boot_request.find_image(context, image_id)
            try:
                self._image_meta = boot_request.image_meta(self._image)
            except exception.NovaException as exc:
                raise faults.Refusal(
                    errors.Code.REQUEST_INVALID, exc.format_message()
                ) from None

    def findings(
        self, flavor: Mapping[str, Any]
    ) -> Iterator[tuple[checks.Severity, checks.Finding]]:
        specs = {
            key: None if value is None else str(value)
            for key, value in flavor['extra_specs'].items()
        }
        yield from self._validation.check(specs)
        if self._validation.mode is checks.Mode.OFF:
            return
        sizes = {
            name: None if flavor[name] is None else int(flavor[name])
            for name in _MINIMUM_SIZES
            if name in flavor
        }
        registry = extra_spec_validation.get_registry()
        for finding in (
            *advice.examine(registry, sizes, specs, self._image_meta),
            *self._too_small_for_image(sizes),
        ):
            yield checks.Severity.ADVICE, finding

    def _too_small_for_image(
        self, sizes: Mapping[str, int | None]
    ) -> Iterator[checks.Finding]:
        if not self._image:
            return
        # The image's properties have been checked with the extra specs.
        image = {**self._image, 'status': 'active', 'properties': {}}
        roomy = dict.fromkeys(('vcpus', 'ram', 'disk'), constants.MAX_INT)
        for name in ('ram', 'disk'):
            if not (size := sizes.get(name)):
                continue
            flavor = combinations.make_flavor(roomy | {name: size}, {})
            try:
                boot_request.check_image(self._context, flavor, image, False)
            except exception.NovaException as exc:
                yield checks.Finding(
                    checks.Kind.COMBINATION,
                    name,
                    causes.sentence(exc),
                    boot_request.image_fix(exc),
                    unbootable=True,
                )


def _needs_details(body: Mapping[str, Any]) -> bool:
    return 'image_id' in body or any(
        None in (*flavor.values(), *flavor['extra_specs'].values())
        for flavor in body['flavors']
    )


def _view(
    severity: checks.Severity, finding: checks.Finding, is_detailed: bool
) -> dict[str, Any]:
    view = {
        'key': finding.key,
        'severity': severity.value,
        'problem': finding.problem,
        'fix': finding.fix,
    }
    return {**view, 'unbootable': finding.unbootable} if is_detailed else view
