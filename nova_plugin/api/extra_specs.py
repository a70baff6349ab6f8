"""The ``validation`` parameter of ``os-extra_specs``."""

import collections
from collections.abc import Mapping

from nova.api.openstack import api_version_request
from nova.api.openstack import wsgi
from nova.api.openstack.compute import flavors_extraspecs
from nova.api.validation.extra_specs import validators
from oslo_log import log as logging
import webob.exc

from nova_plugin.api import versions
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import definitions
from nova_plugin.extra_specs import registry

LOG = logging.getLogger(__name__)

_REGISTRY = registry.Registry(
    collections.ChainMap(validators.VALIDATORS, definitions.BY_NAME)
)


class FlavorExtraSpecsController(
    flavors_extraspecs.FlavorExtraSpecsController
):
    def _check_extra_specs_value(
        self, req: wsgi.Request, specs: Mapping[str, object]
    ) -> None:
        mode = _mode(req)
        if mode is None:
            super()._check_extra_specs_value(req, specs)
            return
        # Stock's limits on what can be stored hold in every mode.
        super()._check_extra_specs_value(_old_request(), specs)
        verdict = checks.check(specs, mode, _REGISTRY)
        if verdict.errors:
            raise webob.exc.HTTPBadRequest(
                explanation=' '.join(map(str, verdict.errors))
            )
        for finding in verdict.warnings:
            LOG.warning('Permissive validation allows %s', finding)


def _mode(req: wsgi.Request) -> checks.Mode | None:
    """Return the request's mode, or None to leave it to stock."""
    try:
        asked = req.GET.getall('validation')
        if not asked:
            return checks.Mode.STRICT if versions.of(req) else None
        (name,) = set(asked)
        return checks.Mode(name)
    except ValueError:
        raise webob.exc.HTTPBadRequest(
            explanation=f"The 'validation' parameter takes exactly one of "
            f'{", ".join(checks.Mode)}.'
        ) from None


def _old_request() -> wsgi.Request:
    """Make a request at a microversion from before stock's validators."""
    older = wsgi.Request.blank('/')
    older.api_version_request = api_version_request.min_api_version()
    return older
