"""The API middleware ``outfitter``, which adds routes and wraps nothing."""

from typing import TypeVar

from ironic.api.controllers import v1
from ironic.objects import base

from ironic_plugin import objects
from ironic_plugin import upstream
from ironic_plugin.api import conductors
from ironic_plugin.api import plans
from ironic_plugin.api import policies
from ironic_plugin.api import provisioning
from ironic_plugin.api import templates
from ironic_plugin.api import versions
from ironic_plugin.db import schema

_Application = TypeVar('_Application')


def mount(application: _Application) -> _Application:
    """Mount the controllers within Ironic's own application.

    Middleware runs outside authentication, so it must answer nothing itself.
    """
    upstream.API.check()
    if base.IronicObject.indirection_api is None:
        schema.check()
    else:
        # This API has no database, and its conductors check the schema.
        objects.OutfitterTemplate.indirection_api = conductors.Indirection()
    policies.register()
    controllers = v1.Controller._subcontroller_map
    controllers['nodes'].states = provisioning.NodeStatesController()
    controllers.update(
        {
            'deploy-plans': plans.PlansController(),
            'outfitter': versions.VersionsController(),
            templates.PATH: templates.TemplatesController(),
            templates.STOCK_PATH: templates.StockTemplatesController(),
        }
    )
    return application
