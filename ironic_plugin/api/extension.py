"""Installs the plugin's controllers, and wraps the routes that they serve."""

from collections.abc import Iterable
import re
from urllib import parse
from wsgiref.types import StartResponse
from wsgiref.types import WSGIApplication
from wsgiref.types import WSGIEnvironment

from ironic.api.controllers import v1
from ironic.objects import base
import webob

from ironic_plugin import compat
from ironic_plugin import drift_report
from ironic_plugin import objects
from ironic_plugin.api import conductors
from ironic_plugin.api import drift
from ironic_plugin.api import errors
from ironic_plugin.api import plans
from ironic_plugin.api import policies
from ironic_plugin.api import provisioning
from ironic_plugin.api import response_masking
from ironic_plugin.api import services
from ironic_plugin.api import step_policies
from ironic_plugin.api import templates
from ironic_plugin.api import versions
from ironic_plugin.db import schema
from outfitter import microversion
import outfitter.errors

# Ironic serves each route with or without /v1, and with or without .json.
_OWN_ROUTES = re.compile(
    rf'(/v1)?/({drift.PATH}|{plans.PATH}|{services.PATH}|{templates.PATH}|'
    rf'{versions.PATH})'
    rf'(\.json)?(/|$)'
)
_REPLACED_ROUTES = re.compile(
    rf'(/v1)?/({templates.UPSTREAM_PATH}|nodes/[^/]+/states/provision)'
    rf'(\.json)?(/|$)'
)


def install(application: WSGIApplication) -> WSGIApplication:
    if base.IronicObject.indirection_api is None:
        schema.check()
    else:
        # This API has no database, and its conductors check the schema.
        objects.OutfitterTemplate.indirection_api = conductors.Indirection()
        drift_report.OutfitterDrift.indirection_api = conductors.Indirection()
    compat.register_later_options()
    policies.register()
    errors.install()
    response_masking.install()
    step_policies.install()
    controllers = v1.Controller._subcontroller_map
    controllers['nodes'].states = provisioning.NodeStatesController()
    controllers.update(
        {
            drift.PATH: drift.DriftController(),
            plans.PATH: plans.PlansController(),
            services.PATH: services.ServicesController(),
            versions.PATH: versions.VersionsController(),
            templates.PATH: templates.TemplatesController(),
            templates.UPSTREAM_PATH: templates.UpstreamTemplatesController(),
        }
    )
    return _Wrapper(application)


class _Wrapper:
    """Adds the error code to a 4xx, whichever layer of Ironic made it."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application

    def __call__(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        path = environ.get('PATH_INFO', '')
        is_own_route = bool(_OWN_ROUTES.match(path))
        application = self._application
        if is_own_route or _REPLACED_ROUTES.match(path):
            _replace_invalid_utf8(environ)
            request = webob.Request(environ)
            if _gets_codes(request, is_own_route):
                response = request.get_response(application)
                code = environ.get(errors.ENVIRON_KEY)
                outfitter.errors.add_code(response, code)
                application = response
        return application(environ, start_response)


def _gets_codes(request: webob.Request, is_own_route: bool) -> bool:
    try:
        version = microversion.requested(request.headers)
    except microversion.VersionError:
        # The plugin's own routes refuse the version. Upstream's ignore it.
        return is_own_route
    return version is not None and version >= outfitter.errors.SINCE


def _replace_invalid_utf8(environ: WSGIEnvironment) -> None:
    """Let the controllers refuse a URL on which WebOb would raise an error."""
    # WSGI holds each byte of a URL as one Latin-1 character.
    path, query = (
        environ.get(key, '').encode('latin-1').decode(errors='replace')
        for key in ('PATH_INFO', 'QUERY_STRING')
    )
    environ['PATH_INFO'] = path.encode().decode('latin-1')
    if '\N{REPLACEMENT CHARACTER}' in parse.unquote(query):
        environ['QUERY_STRING'] = parse.urlencode(parse.parse_qsl(query))
