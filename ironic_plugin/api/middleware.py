"""The API middleware ``outfitter``, which is the API's entry point."""

from wsgiref.types import WSGIApplication

from ironic_plugin import upstream


def mount(application: WSGIApplication) -> WSGIApplication:
    """Add the plugin's controllers to Ironic's own application.

    Middleware runs outside authentication, so it must answer nothing itself.
    """
    upstream.API.check()
    # This module can be imported only with a supported release of Ironic.
    from ironic_plugin.api import extension

    return extension.install(application)
