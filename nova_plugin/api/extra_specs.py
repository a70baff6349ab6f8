"""The ``validation`` parameter of ``os-extra_specs``."""

from collections.abc import Mapping
import json
from typing import Any

from nova import exception
from nova.api.openstack import api_version_request
from nova.api.openstack import wsgi
from nova.api.openstack.compute import flavors_extraspecs
from oslo_log import log as logging
import webob.exc

from nova_plugin.api import validation
from nova_plugin.extra_specs import checks

LOG = logging.getLogger(__name__)

_WARNINGS = 'outfitter.warnings'
# Proxies refuse a response with long headers.
_HEADER_SIZE = 2048


class FlavorExtraSpecsController(
    flavors_extraspecs.FlavorExtraSpecsController
):
    def create(self, req: wsgi.Request, flavor_id: str, body: Any) -> Any:
        return _warning(req, super().create(req, flavor_id, body=body))

    def update(
        self, req: wsgi.Request, flavor_id: str, id: str, body: Any
    ) -> Any:
        return _warning(req, super().update(req, flavor_id, id, body=body))

    def _check_extra_specs_value(
        self, req: wsgi.Request, specs: Mapping[str, object]
    ) -> None:
        judge = validation.Judge.of(req)
        # Stock's limits on what can be stored hold in every mode.
        super()._check_extra_specs_value(_old_request(), specs)
        # JSON numbers are allowed, and Nova stores them as text.
        texts = {x: str(y) for x, y in specs.items()}
        if judge.mode is None:
            for key, value in texts.items():
                if refusal := judge.stock_refusal(key, value):
                    raise exception.ValidationError(refusal)
        elif judge.mode is not checks.Mode.OFF:
            req.environ[_WARNINGS] = _check(judge, texts)


def _check(judge: validation.Judge, specs: Mapping[str, str]) -> list[str]:
    """Refuse the specs, or return the warnings about them."""
    if len(specs) > validation.MAX_SPECS:
        raise webob.exc.HTTPBadRequest(
            explanation=f'At most {validation.MAX_SPECS} extra specs are '
            f'checked at once. Send them in parts.'
        )
    found = list(judge.judge(specs))
    if errors := [y for x, y in found if x is checks.Severity.ERROR]:
        raise webob.exc.HTTPBadRequest(explanation=' '.join(map(str, errors)))
    warnings = [str(finding) for _, finding in found]
    for warning in warnings:
        LOG.warning('An extra spec is allowed with a warning. %s', warning)
    return warnings


def _warning(req: wsgi.Request, body: Any) -> Any:
    """Put the warnings in a header, since stock's schema closes the body."""
    warnings = req.environ.get(_WARNINGS)
    if not warnings:
        return body
    shown: list[str] = []
    for text in warnings:
        value = f'299 outfitter {json.dumps(text)}'
        if sum(map(len, shown)) + len(value) > _HEADER_SIZE:
            shown.append(f'299 outfitter "{len(warnings) - len(shown)} more."')
            break
        shown.append(value)
    return wsgi.ResponseObject(body, headers={'Warning': ', '.join(shown)})


def _old_request() -> wsgi.Request:
    """Make a request at a microversion from before stock's validators."""
    older = wsgi.Request.blank('/')
    older.api_version_request = api_version_request.min_api_version()
    return older
