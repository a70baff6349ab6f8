"""The plugin's API versions: their range, and the one a request asks for."""

from collections.abc import Sequence
from typing import Any

from ironic import api
from ironic.api import method
from ironic.api.controllers.v1 import utils

from ironic_plugin.api import errors
from ironic_plugin.api import policies
from ironic_plugin.api import routing
from outfitter import microversion
from outfitter.errors import Code
from outfitter.errors import for_version

PATH = 'outfitter'


def requested() -> microversion.Version:
    """Return the request's version, which is the first if it names none."""
    try:
        version = microversion.requested(api.request.headers)
    except microversion.VersionError as exc:
        raise errors.Refused(for_version(exc), str(exc)) from exc
    return version or microversion.MINIMUM


class VersionedController(routing.CheckedController):
    """Refuses a version that cannot be served, and echoes one that is."""

    #: The version that added the controller's route.
    _since = microversion.MINIMUM

    def _check_request(self, segments: Sequence[str]) -> None:
        version = requested()
        if version < self._since:
            raise errors.Refused(
                Code.RESOURCE_NOT_FOUND,
                f'This route needs Outfitter API {self._since}. Send '
                f'"{microversion.HEADER}: {self._since}".',
            )
        microversion.echo(version, api.response.headers)
        super()._check_request(segments)


class VersionsController(VersionedController):
    """``/v1/outfitter``"""

    @method.expose()
    def get_all(self, **query: Any) -> dict[str, Any]:
        utils.check_policy(policies.SHOW_VERSIONS)
        if query:
            raise errors.Refused(
                Code.REQUEST_INVALID, 'This route takes no parameters.'
            )
        return microversion.document()
