"""Ironic's API and conductor in one process, with its fake hardware type."""

import json
from unittest import mock

import futurist
from ironic import objects
from ironic.api import app
from ironic.api import method as api_method
from ironic.api.controllers import v1
from ironic.api.controllers.v1 import bios as bios_api
from ironic.api.controllers.v1 import deploy_template as template_api
from ironic.api.controllers.v1 import node as node_api
from ironic.common import rpc
from ironic.common import states
from ironic.conductor import deployments
from ironic.conductor import steps
from ironic.conductor import task_manager
from ironic.conductor import utils as conductor_utils
from ironic.conf import CONF
from ironic.drivers import base
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules import fake
from ironic.objects import notification
from ironic.tests.unit.api import base as api_base
from ironic.tests.unit.conductor import mgr_utils
from ironic.tests.unit.objects import utils

from ironic_plugin import compat
from ironic_plugin import conf
from ironic_plugin import mounting
from ironic_plugin.db import schema

# Ironic's test case forgets the objects that are registered during a test.
import ironic_plugin.objects  # noqa: F401
from ironic_plugin.plan import masking

PATH = '/deploy-templates'
UPSTREAM_PATH = '/deploy_templates'
HEADER = 'X-Outfitter-API-Version'
REPLACED = {
    base.BIOSInterface: 'execute_clean_step execute_service_step',
    bios_api: 'convert_with_links',
    conductor_utils: (
        'deploying_error_handler log_step_flow_history node_history_record '
        'wipe_deploy_internal_info'
    ),
    deploy_utils: 'set_failed_state',
    deployments: 'start_deploy validate_deploy_steps',
    api_method: 'format_exception',
    node_api: 'node_sanitize node_states_convert',
    node_api.NodeHistoryController: '_history_event_convert_with_links',
    notification.NotificationBase: 'emit',
    steps: (
        'set_node_deployment_steps validate_user_deploy_steps_and_templates '
        'validate_user_steps_policy'
    ),
    task_manager.TaskManager: 'process_event',
    template_api: 'step_sanitize template_sanitize',
}


def message_of(refusal):
    return json.loads(refusal.json['error_message'])['faultstring']


class DeployableBIOS(fake.FakeBIOS):
    """Real BIOS interfaces offer this as a deploy step; the fake does not."""

    @base.deploy_step(priority=0, argsinfo={'settings': {'description': ''}})
    def apply_configuration(self, task, settings):
        objects.BIOSSettingList.create(task.context, task.node.id, settings)


class IronicTestCase(mgr_utils.ServiceSetUpMixin, api_base.BaseApiTest):
    #: False runs upstream Ironic, to show the gap that the plugins close.
    PLUGINS = True

    def _make_app(self):
        # The plugins never uninstall themselves, so each test undoes them.
        controllers = v1.Controller._subcontroller_map
        self.enterContext(mock.patch.dict(controllers))
        self.enterContext(mock.patch.dict(vars(controllers['nodes'])))
        for owner, names in REPLACED.items():
            for name in names.split():
                if hasattr(owner, name):
                    self.patch(owner, name, getattr(owner, name))
        self.forget_passwords()
        conf.register(CONF)
        compat.register_later_options()
        if self.PLUGINS:
            schema.upgrade()
            self.config(middleware=['outfitter'], group='api')
            self.patch(app, 'setup_app', app.setup_app)
            mounting.cover_embedded_api()
        return super()._make_app()

    def pin(self):
        """Pin Ironic, as during an upgrade. Every release has this name."""
        self.config(pin_release_version='2025.1')

    def forget_passwords(self):
        """Leave masking as it is in a process that has just started."""
        self.patch(masking, '_password_names', set())

    def start_conductor(self):
        vendors = ['fake', 'no-vendor', *['outfitter'] * self.PLUGINS]
        self.config(
            enabled_vendor_interfaces=vendors,
            rpc_transport='none',
            host=self.hostname,
        )
        self.patch(fake, 'FakeBIOS', DeployableBIOS)
        self._start_service()
        # Ironic's own fixture does this only since 2025.2.
        self.service._executor = futurist.SynchronousExecutor()
        self.service._reserved_executor = futurist.SynchronousExecutor()
        self.patch(rpc, 'GLOBAL_MANAGER', self.service)

    def send(
        self,
        method,
        path,
        body=b'',
        version='1.5',
        content_type='application/json',
    ):
        """Send these bytes, and return the response whatever its status."""
        headers = {'X-OpenStack-Ironic-API-Version': '1.87'}
        if version:
            headers[HEADER] = version
        if body:
            headers['Content-Type'] = content_type
        return self.app.request(
            f'/v1{path}',
            method=method.upper(),
            headers=headers,
            body=body,
            expect_errors=True,
        )

    def call(self, method, path, body=None, status=200, version='1.5'):
        encoded = b'' if body is None else json.dumps(body).encode()
        response = self.send(method, path, encoded, version)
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

    def set_traits(self, *traits):
        """Give the node these traits alone, and request them all."""
        objects.TraitList.create(self.context, self.node.id, list(traits))
        self.dbapi.update_node(
            self.node.id, {'instance_info': {'traits': list(traits)}}
        )

    def provision(self, target, status=202, **body):
        path = f'/nodes/{self.node.uuid}/states/provision'
        response = self.call('put', path, {'target': target, **body}, status)
        self.node.refresh()
        return response

    def resume(self):
        """Continue a deploy, as when the agent has sent a heartbeat."""
        with task_manager.acquire(self.context, self.node.uuid) as task:
            task.process_event('resume')
            deployments.continue_node_deploy(task)
        self.node.refresh()

    def deploy(self, status=202, **body):
        response = self.provision('active', status, **body)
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
