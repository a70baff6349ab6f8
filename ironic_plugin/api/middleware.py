"""The API middleware ``outfitter``, which is the API's entry point."""

import functools
from wsgiref.types import WSGIApplication

from ironic_plugin import upstream


def mount(application: WSGIApplication) -> WSGIApplication:
    """Add the plugin's controllers to Ironic's own application.

    Middleware runs outside authentication, so it must answer nothing itself.
    """
    _check_ironic()
    # This module can be imported only with a supported release of Ironic.
    from ironic_plugin.api import extension

    return extension.install(application)


@functools.cache
def _check_ironic() -> None:
    """Check only once, because the plugin then replaces what is checked."""
    upstream.API.check()
