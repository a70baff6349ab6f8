"""Ironic's API and conductor in one process, with its fake hardware type."""

from unittest import mock

from ironic import objects
from ironic.api.controllers import v1
from ironic.common import rpc
from ironic.common import states
from ironic.conductor import deployments
from ironic.conductor import steps
from ironic.conductor import utils as conductor_utils
from ironic.conf import CONF
from ironic.drivers import base
from ironic.drivers.modules import fake
from ironic.drivers.modules import pxe
from ironic.tests.unit.api import base as api_base
from ironic.tests.unit.conductor import mgr_utils
from ironic.tests.unit.objects import utils

from ironic_plugin import conf
from ironic_plugin.db import schema

# Ironic's test case forgets the objects that are registered during a test.
import ironic_plugin.objects  # noqa: F401

PATH = '/deploy-templates'
HEADER = 'X-Outfitter-API-Version'


class DeployableBIOS(fake.FakeBIOS):
    """Real BIOS interfaces offer this as a deploy step; the fake does not."""

    @base.deploy_step(priority=0, argsinfo={'settings': {'description': ''}})
    def apply_configuration(self, task, settings):
        objects.BIOSSettingList.create(task.context, task.node.id, settings)


class IronicTestCase(mgr_utils.ServiceSetUpMixin, api_base.BaseApiTest):
    #: False runs stock Ironic, to show the gap that the plugins close.
    PLUGINS = True

    def _make_app(self):
        # The plugins are installed for good, so each test has to undo that.
        controllers = v1.Controller._subcontroller_map
        self.enterContext(mock.patch.dict(controllers))
        self.enterContext(mock.patch.dict(vars(controllers['nodes'])))
        for module, name in (
            (deployments, 'start_deploy'),
            (deployments, 'validate_deploy_steps'),
            (steps, 'set_node_deployment_steps'),
            (steps, 'validate_user_deploy_steps_and_templates'),
            (conductor_utils, 'deploying_error_handler'),
            (pxe.PXEAnacondaDeploy, 'reboot_to_instance'),
            (conductor_utils, 'wipe_deploy_internal_info'),
        ):
            self.patch(module, name, getattr(module, name))
        conf.register(CONF)
        if self.PLUGINS:
            schema.upgrade()
            self.config(middleware=['outfitter'], group='api')
        return super()._make_app()

    def start_conductor(self):
        vendors = ['fake', 'no-vendor', *['outfitter'] * self.PLUGINS]
        self.config(
            enabled_vendor_interfaces=vendors,
            rpc_transport='none',
            host=self.hostname,
        )
        self.patch(fake, 'FakeBIOS', DeployableBIOS)
        self._start_service()
        self.patch(rpc, 'GLOBAL_MANAGER', self.service)

    def call(self, method, path, body=None, status=200, version='1.4'):
        headers = {'X-OpenStack-Ironic-API-Version': '1.69'}
        if version:
            headers[HEADER] = version
        options = {'headers': headers, 'expect_errors': True}
        if body is None:
            response = getattr(self.app, method)(f'/v1{path}', **options)
        else:
            response = getattr(self.app, f'{method}_json')(
                f'/v1{path}', body, **options
            )
        self.assertEqual(status, response.status_int, response.text)
        return response

    def create(self, name, *steps, status=201, path=PATH, **fields):
        body = {'name': name, 'steps': steps, **fields}
        return self.call('post', path, body, status)

    def enroll(self, requested, enabled=(), **fields):
        self.node = utils.create_test_node(
            self.context,
            driver='fake-hardware',
            provision_state=states.AVAILABLE,
            instance_info={'traits': list(requested)},
            driver_internal_info={},
            **fields,
        )
        objects.TraitList.create(
            self.context, self.node.id, [*requested, *enabled]
        )

    def deploy(self, status=202, **body):
        path = f'/nodes/{self.node.uuid}/states/provision'
        response = self.call('put', path, {'target': 'active', **body}, status)
        self.node.refresh()
        self.assertEqual(
            states.ACTIVE if status == 202 else states.AVAILABLE,
            self.node.provision_state,
            self.node.last_error,
        )
        return response.text

    def validation(self):
        path = f'/nodes/{self.node.uuid}/validate'
        return self.call('get', path).json['deploy']

    def plan(self, query='', status=200):
        path = f'/deploy-plans/{self.node.uuid}{query}'
        return self.call('get', path, status=status).json

    def bios(self):
        found = objects.BIOSSettingList.get_by_node_id(
            self.context, self.node.id
        )
        return {setting.name: setting.value for setting in found}
