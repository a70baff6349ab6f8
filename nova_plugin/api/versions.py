"""The plugin's API versions: their range, and the one a request asks for."""

from typing import Any

from nova.api.openstack import wsgi
import webob.exc

from nova_plugin.api import policies
from outfitter import microversion

ENVIRON_KEY = 'outfitter.api_version'


def of(req: wsgi.Request) -> microversion.Version | None:
    """Return the plugin version of a request, if it asked for one."""
    version: microversion.Version | None = req.environ.get(ENVIRON_KEY)
    return version


def require(req: wsgi.Request, since: microversion.Version) -> None:
    """Answer 404 to a request for a version that does not have the route."""
    version = of(req)
    if version is None or version < since:
        raise webob.exc.HTTPNotFound(
            explanation=f'This route needs Outfitter API {since}. Send '
            f'"{microversion.HEADER}: {since}".'
        )


def authorize(
    req: wsgi.Request, since: microversion.Version, rule: str
) -> Any:
    """Check the policy of a route of no project, and return the context."""
    require(req, since)
    context = req.environ['nova.context']
    policies.register()
    context.can(rule, target={})
    return context


class VersionsController(wsgi.Controller):
    @wsgi.expected_errors(())
    def show(self, req: wsgi.Request) -> dict[str, Any]:
        policies.register()
        req.environ['nova.context'].can(policies.SHOW_VERSIONS)
        return microversion.document()
