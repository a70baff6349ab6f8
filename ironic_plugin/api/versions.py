"""The plugin's API versions: their range, and the one a request asks for."""

from typing import Any

from ironic import api
from ironic.api import method
from ironic.api.controllers.v1 import utils
from ironic.common import exception
from pecan import rest

from ironic_plugin.api import policies
from outfitter import microversion


def negotiate() -> None:
    """Refuse a version that cannot be served, and echo one that can."""
    try:
        version = microversion.requested(api.request.headers)
    except microversion.VersionError as exc:
        raise exception.IronicException(str(exc), code=exc.status) from exc
    if version:
        microversion.echo(version, api.response.headers)


class VersionsController(rest.RestController):
    @method.expose()
    def get_all(self) -> dict[str, Any]:
        negotiate()
        utils.check_policy(policies.SHOW_VERSIONS)
        return microversion.document()
