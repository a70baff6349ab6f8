"""Gives ``[api] middleware = outfitter`` its effect on every release.

Ironic has read that option since 2026.1. Before that, the API has to be
started through this module. The configuration is the same on all releases, so
a service's unit needs no change when Ironic is upgraded.

Nothing of Ironic's is imported at the top, because a command first has to
choose between eventlet and threads.
"""

from collections.abc import Callable
import functools
import pkgutil
import sys
from typing import Any
from wsgiref.types import WSGIApplication

from oslo_config import cfg
import stevedore

from ironic_plugin import compat
from outfitter.upstream import UnsupportedService

_NAME = 'outfitter'


def run_api() -> None:
    """Run ``ironic-api`` with the plugin."""
    main = pkgutil.resolve_name(f'{compat.COMMANDS}.api:main')
    from ironic_plugin.db import schema
    from outfitter import program

    program.run_as('ironic-api')
    _wrap_applications(required)
    try:
        main()
    except schema.SchemaError as exc:
        sys.exit(str(exc))


def cover_embedded_api() -> None:
    """Mount the plugin in the API, if this conductor's process starts one."""
    if not compat.LOADS_API_MIDDLEWARE:
        _wrap_applications(_if_enabled)


def required(application: WSGIApplication) -> WSGIApplication:
    """Return Ironic's application with the plugin, which must be enabled."""
    if not _is_enabled():
        raise UnsupportedService(
            "Outfitter's launcher or WSGI module is in use, but the plugin is "
            'not enabled. Add outfitter to [api] middleware, or start the API '
            "with Ironic's own command or module."
        )
    return _if_enabled(application)


def _if_enabled(application: WSGIApplication) -> WSGIApplication:
    if compat.LOADS_API_MIDDLEWARE or not _is_enabled():
        return application
    mount: Any = stevedore.DriverManager('ironic.api.middleware', _NAME).driver
    mounted: WSGIApplication = mount(application)
    return mounted


def _is_enabled() -> bool:
    compat.register_later_options()
    return _NAME in cfg.CONF.api.middleware


def _wrap_applications(
    wrap: Callable[[WSGIApplication], WSGIApplication],
) -> None:
    from ironic.api import app

    upstream_setup = app.setup_app

    @functools.wraps(upstream_setup)
    def setup_app(*args: Any, **kwargs: Any) -> WSGIApplication:
        return wrap(upstream_setup(*args, **kwargs))

    app.setup_app = setup_app
