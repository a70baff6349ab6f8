"""Nova's ``os-extra_specs``, with the ``validation`` parameter."""

from collections.abc import Mapping, Sequence
import json
from typing import Any

from nova import exception
from nova.api.openstack import api_version_request
from nova.api.openstack import wsgi
from nova.api.openstack.compute import flavors_extraspecs
from oslo_log import log as logging

from nova_plugin.api import extra_spec_validation
from nova_plugin.api import faults
from nova_plugin.extra_specs import checks
from outfitter import errors

LOG = logging.getLogger(__name__)

_WARNINGS_KEY = 'outfitter.warnings'
# Proxies refuse a response with long headers.
_MAX_HEADER_LENGTH = 2048
# A refusal with several kinds of error has the code of the first kind here.
_ERROR_CODES = {
    checks.Kind.UNSTORABLE: errors.Code.EXTRA_SPEC_UNSTORABLE,
    checks.Kind.BAD_VALUE: errors.Code.EXTRA_SPEC_INVALID_VALUE,
    checks.Kind.UNKNOWN_KEY: errors.Code.EXTRA_SPEC_UNKNOWN_KEY,
}


class FlavorExtraSpecsController(
    flavors_extraspecs.FlavorExtraSpecsController
):
    def create(self, req: wsgi.Request, flavor_id: str, body: Any) -> Any:
        return _with_warnings(req, super().create(req, flavor_id, body=body))

    def update(
        self, req: wsgi.Request, flavor_id: str, id: str, body: Any
    ) -> Any:
        return _with_warnings(
            req, super().update(req, flavor_id, id, body=body)
        )

    def _check_extra_specs_value(
        self, req: wsgi.Request, specs: Mapping[str, object]
    ) -> None:
        validation = extra_spec_validation.Validation.for_request(req)
        # Nova's limits on what can be stored hold in every mode.
        super()._check_extra_specs_value(_request_before_validators(), specs)
        # JSON numbers are allowed, and Nova stores them as text.
        texts = {key: str(value) for key, value in specs.items()}
        if validation.mode in (checks.Mode.STRICT, checks.Mode.PERMISSIVE):
            req.environ[_WARNINGS_KEY] = _validate(validation, texts)
            return
        for key, value in texts.items():
            if refusal := validation.nova_refusal(key, value):
                raise exception.ValidationError(refusal)
            if unstorable := checks.find_unstorable(key, value):
                raise _refusal([unstorable])


def _validate(
    validation: extra_spec_validation.Validation, specs: Mapping[str, str]
) -> list[str]:
    """Refuse the specs, or return the warnings about them."""
    limit = extra_spec_validation.MAX_SPECS
    if len(specs) > limit:
        raise faults.Refusal(
            errors.Code.EXTRA_SPECS_TOO_MANY,
            f'At most {limit} extra specs are checked at once. Send them in '
            f'several requests.',
        )
    results = list(validation.check(specs))
    if refused := [
        finding
        for severity, finding in results
        if severity is checks.Severity.ERROR
    ]:
        raise _refusal(refused)
    warnings = [str(finding) for _, finding in results]
    for warning in warnings:
        LOG.warning('An extra spec is allowed with a warning. %s', warning)
    return warnings


def _refusal(findings: Sequence[checks.Finding]) -> faults.Refusal:
    kinds = {finding.kind for finding in findings}
    code = next(code for kind, code in _ERROR_CODES.items() if kind in kinds)
    return faults.Refusal(code, ' '.join(map(str, findings)))


def _with_warnings(req: wsgi.Request, body: Any) -> Any:
    """Put the warnings in a header: Nova's schema allows none in the body."""
    warnings = req.environ.get(_WARNINGS_KEY)
    if not warnings:
        return body
    shown: list[str] = []
    for text in warnings:
        value = f'299 outfitter {json.dumps(text)}'
        if sum(map(len, shown)) + len(value) > _MAX_HEADER_LENGTH:
            shown.append(f'299 outfitter "{len(warnings) - len(shown)} more."')
            break
        shown.append(value)
    return wsgi.ResponseObject(body, headers={'Warning': ', '.join(shown)})


def _request_before_validators() -> wsgi.Request:
    """Make a request at a microversion where Nova runs no validator."""
    request = wsgi.Request.blank('/')
    request.api_version_request = api_version_request.min_api_version()
    return request
