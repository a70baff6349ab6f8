"""The compute API application: ``use = egg:outfitter#compute``."""

from typing import Any

from nova import exception
from nova.api import openstack
from nova.api import wsgi as base_wsgi
from nova.api.openstack import wsgi
from nova.api.openstack.compute import attach_interfaces
from nova.api.openstack.compute import flavors_extraspecs
from nova.api.openstack.compute import routes
from nova.api.openstack.compute import servers
from nova.api.openstack.compute import volume_attachments
import nova.conf
import webob.dec

from nova_plugin import conf
from nova_plugin import upstream
from nova_plugin.api import definitions
from nova_plugin.api import device_tags
from nova_plugin.api import devices
from nova_plugin.api import extra_specs
from nova_plugin.api import flavor_checks
from nova_plugin.api import otu_devices
from nova_plugin.api import versions
from outfitter import microversion

_REPLACEMENTS = {
    attach_interfaces.InterfaceAttachmentController: (
        device_tags.InterfaceAttachmentController
    ),
    flavors_extraspecs.FlavorExtraSpecsController: (
        extra_specs.FlavorExtraSpecsController
    ),
    servers.ServersController: device_tags.ServersController,
    volume_attachments.VolumeAttachmentController: (
        device_tags.VolumeAttachmentController
    ),
}
_OWN_ROUTES = {
    versions.VersionsController: [('GET', '/outfitter', 'show')],
    devices.DevicesController: [
        ('GET', '/servers/{server_id}/devices', 'index'),
        ('GET', '/servers/{server_id}/devices/{id}', 'show'),
        ('PUT', '/servers/{server_id}/devices/{id}', 'update'),
    ],
    otu_devices.OtuDevicesController: [
        ('GET', '/otu-devices', 'index'),
        ('GET', '/otu-devices/{host}/{id}', 'show'),
        ('POST', '/otu-devices/{host}/{id}/clean', 'clean'),
        ('POST', '/otu-devices/{host}/{id}/release', 'release'),
    ],
    definitions.DefinitionsController: [
        ('GET', '/extra-specs', 'index'),
        ('GET', '/extra-specs/{id}', 'show'),
    ],
    flavor_checks.FlavorChecksController: [
        ('POST', '/flavor-checks', 'create')
    ],
}


class Router(routes.APIRouterV21):
    """Stock's routes, some with our controllers, and routes of our own."""

    def __init__(self) -> None:
        upstream.API.check()
        conf.register(nova.conf.CONF)
        # Stock's constructor can only append routes, so it is passed over.
        base_wsgi.Router.__init__(self, openstack.ProjectMapper())
        for path, methods in routes.ROUTE_LIST:
            if isinstance(methods, str):
                self.map.redirect(path, methods)
                continue
            for method, (factory, action) in methods.items():
                self.map.create_route(path, method, _resource(factory), action)
        for controller, own_routes in _OWN_ROUTES.items():
            resource = wsgi.Resource(controller())
            for method, path, action in own_routes:
                self.map.create_route(path, method, resource, action)

    @webob.dec.wsgify(RequestClass=wsgi.Request)
    def __call__(self, req: wsgi.Request) -> Any:
        try:
            version = microversion.requested(req.headers)
        except microversion.VersionError as exc:
            return wsgi.Fault(
                exception.ConvertedException(exc.status, explanation=str(exc))
            )
        if version is None:
            return self._router
        req.environ[versions.ENVIRON_KEY] = version
        response = req.get_response(self._router)
        microversion.echo(version, response.headers)
        return response


def _resource(factory: Any) -> wsgi.Resource:
    """Build what a stock route's factory would, with our controller."""
    controller, actions = factory.args
    return routes._create_controller(
        _REPLACEMENTS.get(controller, controller), actions
    )
