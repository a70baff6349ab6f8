"""The compute API application: ``use = egg:outfitter#compute``."""

from typing import Any

from nova.api import openstack
from nova.api import wsgi as base_wsgi
from nova.api.openstack import wsgi
from nova.api.openstack.compute import attach_interfaces
from nova.api.openstack.compute import flavors_extraspecs
from nova.api.openstack.compute import routes
from nova.api.openstack.compute import servers
import nova.conf
import webob.dec

from nova_plugin import compat
from nova_plugin import conf
from nova_plugin import upstream
from nova_plugin.api import device_tags
from nova_plugin.api import devices
from nova_plugin.api import extra_specs
from nova_plugin.api import faults
from nova_plugin.api import flavor_checks
from nova_plugin.api import flavor_extra_specs
from nova_plugin.api import flavor_scheduling
from nova_plugin.api import otu_devices
from nova_plugin.api import otu_history
from nova_plugin.api import resource
from nova_plugin.api import services
from nova_plugin.api import versions
from outfitter import errors
from outfitter import microversion

_REPLACEMENTS = {
    attach_interfaces.InterfaceAttachmentController: (
        device_tags.InterfaceAttachmentController
    ),
    servers.ServersController: device_tags.ServersController,
    compat.volume_attachment_controller(): (
        device_tags.VolumeAttachmentController
    ),
}
_OWN_ROUTES = {
    versions.VersionsController: [('GET', '/outfitter', 'show')],
    services.ServicesController: [('GET', '/outfitter-services', 'index')],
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
        ('POST', '/otu-devices/{host}/{id}/retire', 'retire'),
        ('POST', '/otu-devices/{host}/clean-new', 'clean_new'),
        ('POST', '/otu-devices/{host}/release-new', 'release_new'),
    ],
    otu_history.OtuHistoryController: [
        ('GET', '/otu-history', 'index'),
        ('POST', '/otu-history/reports', 'report'),
    ],
    extra_specs.ExtraSpecsController: [
        ('GET', '/extra-specs', 'index'),
        ('GET', '/extra-specs/{id}', 'show'),
    ],
    flavor_checks.FlavorChecksController: [
        ('POST', '/flavor-checks', 'create')
    ],
    flavor_scheduling.FlavorSchedulingController: [
        ('GET', '/flavors/{flavor_id}/explanation', 'explain'),
        ('GET', '/flavors/{flavor_id}/capacity', 'capacity'),
    ],
}


class Router(routes.APIRouterV21):
    """Nova's routes, some with our controllers, and routes of our own."""

    def __init__(self) -> None:
        upstream.API.check()
        conf.register(nova.conf.CONF)
        # APIRouterV21.__init__ cannot replace a controller, so it is skipped.
        base_wsgi.Router.__init__(self, openstack.ProjectMapper())
        for path, methods in routes.ROUTE_LIST:
            if isinstance(methods, str):
                self.map.redirect(path, methods)
                continue
            for method, (factory, action) in methods.items():
                self.map.create_route(path, method, _resource(factory), action)
        for controller, own_routes in _OWN_ROUTES.items():
            own_resource = resource.Resource(controller())
            for method, path, action in own_routes:
                self.map.create_route(path, method, own_resource, action)

    @webob.dec.wsgify(RequestClass=wsgi.Request)
    def __call__(self, req: wsgi.Request) -> Any:
        try:
            version = microversion.requested(req.headers)
        except microversion.VersionError as exc:
            refusal = faults.Refusal(errors.for_version(exc), str(exc))
            response = req.get_response(wsgi.Fault(refusal))
            errors.add_code(response, refusal.error_code)
            return response
        if version is None:
            return self._router
        req.environ[versions.ENVIRON_KEY] = version
        response = req.get_response(self._router)
        microversion.echo(version, response.headers)
        if version >= errors.SINCE:
            errors.add_code(response, faults.code_of(req.environ))
        return response


def _resource(factory: Any) -> wsgi.Resource:
    """Build the resource of one of Nova's routes, with our controller."""
    controller, actions = factory.args
    if controller is flavors_extraspecs.FlavorExtraSpecsController:
        return resource.BodyCheckingResource(
            flavor_extra_specs.FlavorExtraSpecsController()
        )
    return routes._create_controller(
        _REPLACEMENTS.get(controller, controller), actions
    )
