"""The plugin's API versions: their range, and the one a request asks for."""

from typing import Any

from ironic import api
from ironic.api import method
from ironic.api.controllers.v1 import utils
from ironic.common import exception
from pecan import rest

from ironic_plugin.api import policies
from outfitter import microversion


def negotiate(since: microversion.Version | None = None) -> None:
    """Refuse a version that cannot be served, and echo the one that is.

    :param since: The version that brought the route. A request that asks for
        none gets the first.
    """
    try:
        version = microversion.requested(api.request.headers)
    except microversion.VersionError as exc:
        raise exception.IronicException(str(exc), code=exc.status) from exc
    version = version or microversion.MINIMUM
    if since and version < since:
        raise exception.NotFound(
            f'This route needs Outfitter API {since}. Send '
            f'"{microversion.HEADER}: {since}".'
        )
    microversion.echo(version, api.response.headers)


class VersionsController(rest.RestController):
    @method.expose()
    def get_all(self) -> dict[str, Any]:
        negotiate()
        utils.check_policy(policies.SHOW_VERSIONS)
        return microversion.document()
