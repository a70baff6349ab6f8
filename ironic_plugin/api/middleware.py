"""The API middleware ``outfitter``, which adds routes and wraps nothing."""

from typing import TypeVar

from ironic.api.controllers import v1
import pecan

from ironic_plugin import upstream
from ironic_plugin.api import policies
from ironic_plugin.api import versions

_Application = TypeVar('_Application')


def mount(application: _Application) -> _Application:
    """Mount the controllers within Ironic's own application.

    Middleware runs outside authentication, so it must answer nothing itself.
    """
    upstream.API.check()
    policies.register()
    if not hasattr(v1.Controller, 'outfitter'):
        pecan.route(v1.Controller, 'outfitter', versions.VersionsController())
    return application
