"""From version 1.5, each refusal has a code beside Ironic's own fault."""

import contextlib
import json
import sys
from unittest import mock

from ironic.api.controllers.v1 import notification_utils
from ironic.common import exception
from ironic.common import policy
from ironic.common import rpc
from ironic.common.json_rpc import client as json_rpc_client
from ironic.common.json_rpc import server as json_rpc_server
from ironic.conductor import rpcapi
from ironic.objects import base as objects_base
import oslo_messaging
from oslo_messaging._drivers import common as messaging_common
from oslo_serialization import jsonutils
from oslo_versionedobjects import base as versioned_base

from ironic_plugin.api import conductors
from ironic_plugin.objects import OutfitterTemplate
from ironic_plugin.plan.masking import MASK
from tests.functional.ironic_plugin import base
from tests.steps import bios
from tests.steps import step

PATH, UPSTREAM_PATH = base.PATH, base.UPSTREAM_PATH


def replace(path, value):
    return [{'op': 'replace', 'path': path, 'value': value}]


class CodeTestCase(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.config(debug_tracebacks_in_api=False)
        self.start_conductor()
        self.uuid = self.create(
            'CUSTOM_A', bios(Password='hunter2'), aliases=['CUSTOM_FAST']
        ).json['uuid']
        self.enroll(['CUSTOM_FAST'])
        self.plan_path = f'/deploy-plans/{self.node.uuid}'
        self.provision_path = f'/nodes/{self.node.uuid}/states/provision'

    def assert_code(self, status, code, method, path, body=None, **options):
        refusal = self.call(method, path, body, status, **options)
        self.assertEqual(f'outfitter.{code}', refusal.json['error_code'], path)
        self.assertIn('error_message', refusal.json)
        self.assertNotIn('Traceback', refusal.text)

    def assert_conflicts(self, route):
        path = f'{route}/CUSTOM_A'
        other = {'name': 'CUSTOM_B', 'steps': [bios()]}
        self.call('post', route, other, 201)
        self.assert_code(409, 'template.name_taken', 'post', route, other)
        self.assert_code(
            *(409, 'template.name_taken', 'patch', path),
            replace('/name', 'CUSTOM_B'),
        )
        self.assert_code(
            *(409, 'template.uuid_taken', 'post', route),
            {**other, 'name': 'CUSTOM_C', 'uuid': self.uuid},
        )
        self.assert_code(409, 'template.in_use', 'delete', path)
        self.call('delete', f'{route}/CUSTOM_B', status=204)

        theirs = OutfitterTemplate(
            self.context, uuid=self.uuid, extra={'route': route}
        )
        with mock.patch.object(
            notification_utils,
            'emit_start_notification',
            side_effect=lambda *_: theirs.save(),
        ):
            self.assert_code(
                *(409, 'template.concurrent_update', 'patch', path),
                replace('/extra', {'ours': 1}),
            )

    def assert_no_hook(self):
        registry = versioned_base.VersionedObjectRegistry.obj_classes()
        self.enterContext(mock.patch.dict(registry))
        del registry['OutfitterPlanner']
        self.assert_code(400, 'conductor.no_hook', 'get', self.plan_path)
        self.assert_code(
            *(400, 'conductor.no_hook', 'put', self.provision_path),
            {'target': 'active'},
        )


class CodesTest(CodeTestCase):
    def test_each_cause_on_either_template_route_has_its_code(self):
        for route in (PATH, UPSTREAM_PATH):
            self.assert_conflicts(route)
            for method in ('get', 'delete'):
                self.assert_code(
                    404, 'template.not_found', method, f'{route}/CUSTOM_NONE'
                )
            for code, steps in (
                ('request.invalid', []),
                ('body.malformed', [bios(a=float('nan'))]),
                ('template.too_large', [bios()] * 65),
                ('step.impossible', [step('deploy.hold', 50)]),
                ('secret.masked', [bios(Password=MASK)]),
            ):
                body = {'name': 'CUSTOM_B', 'steps': steps}
                self.assert_code(400, code, 'post', route, body)
            self.assert_code(
                *(400, 'secret.exposed', 'patch', f'{route}/CUSTOM_A'),
                replace('/steps/0/args/settings/0/name', 'Visible'),
            )

    def test_each_cause_on_the_plan_and_provision_routes_has_its_code(self):
        self.assert_code(404, 'node.not_found', 'get', '/deploy-plans/none')
        for status, code, query in (
            (404, 'deploy.not_found', 'last=true'),
            (404, 'template.not_found', 'template=CUSTOM_NONE'),
            (400, 'request.invalid', 'last=true&traits='),
        ):
            self.assert_code(status, code, 'get', f'{self.plan_path}?{query}')
        self.config(disallow_deploy_steps=['bios.factory_reset'], group='api')
        for code, given in (
            ('deploy.refused', step('bios.unknown', 110)),
            ('step.impossible', step('bios.factory_reset', 110)),
            ('secret.masked', bios(Password=MASK)),
        ):
            body = {'target': 'active', 'deploy_steps': [given]}
            self.assert_code(400, code, 'put', self.provision_path, body)
        self.assert_no_hook()
        self.dbapi.update_node(self.node.id, {'conductor_group': 'empty'})
        self.assert_code(404, 'conductor.not_found', 'get', self.plan_path)

    def test_pinned_ironic_has_its_code(self):
        self.pin()
        for method, path, body in (
            ('post', PATH, {'name': 'CUSTOM_B', 'steps': [bios()] * 2}),
            ('put', self.provision_path, {'target': 'active'}),
        ):
            self.assert_code(400, 'conductor.pinned', method, path, body)

    def test_refusal_by_ironic_or_pecan_has_the_default_code(self):
        self.assert_code(404, 'resource.not_found', 'get', f'{PATH}/a/b')
        self.assert_code(400, 'request.invalid', 'get', f'{PATH}?limit=-1')
        self.assert_code(
            405, 'request.method_not_allowed', 'delete', self.plan_path
        )
        forbidden = exception.HTTPForbidden(resource='templates')
        with mock.patch.object(policy, 'authorize', side_effect=forbidden):
            for path in (PATH, '/outfitter'):
                self.assert_code(403, 'request.forbidden', 'get', path)
        too_large = self.call('post', PATH, {'name': 'a' * 2**20}, 413)
        self.assertEqual(
            'outfitter.body.too_large', too_large.json['error_code']
        )
        unversioned = self.app.get(
            PATH,
            headers={
                base.HEADER: '1.5',
                'X-OpenStack-Ironic-API-Version': '1.87',
                'Accept': 'image/png',
            },
            status=406,
        )
        self.assertEqual(
            'outfitter.request.not_acceptable', unversioned.json['error_code']
        )

    def test_refused_version_always_has_a_code(self):
        for path in ('/outfitter', PATH, self.plan_path):
            for status, code, version in (
                (406, 'version.unsupported', '9.9'),
                (400, 'version.malformed', 'new'),
            ):
                self.assert_code(status, code, 'get', path, version=version)

    def test_earlier_versions_and_other_routes_have_no_code(self):
        for path, versions in (
            (f'{PATH}/CUSTOM_NONE', (None, '1.4')),
            (f'{UPSTREAM_PATH}/CUSTOM_NONE', (None, '1.4', '9.9', 'new')),
            ('/deploy-plans/none', (None, '1.4')),
            ('/nodes/none', ('1.5',)),
        ):
            for version in versions:
                refusal = self.call('get', path, status=404, version=version)
                self.assertEqual(['error_message'], list(refusal.json))


class MessagingTest(CodeTestCase):
    """An API with no database. Only the network between the two is left out.

    Calls pass through Ironic's serializer, and errors through the transport's
    own encoding and decoding.
    """

    def setUp(self):
        super().setUp()
        self.methods_called = set()
        self.unknown_to_conductor = []
        client = mock.Mock(call=self.call_conductor)
        self.patch(
            rpcapi.ConductorAPI, '_prepare_call', lambda *_, **__: client
        )
        self.patch(rpcapi.ConductorAPI, '_can_send_version', lambda *_: True)
        for owner, indirection in (
            (OutfitterTemplate, conductors.Indirection()),
            (objects_base.IronicObject, rpcapi.ConductorAPI()),
        ):
            self.enterContext(
                mock.patch.object(owner, 'indirection_api', indirection)
            )

    @contextlib.contextmanager
    def in_conductor(self, name):
        """Use the database directly, as the conductor's process does."""
        classes = {objects_base.IronicObject, OutfitterTemplate}
        known = versioned_base.VersionedObjectRegistry.obj_classes()
        with contextlib.ExitStack() as stack:
            for owner in classes.union(known.get(name, ())):
                stack.enter_context(
                    mock.patch.object(owner, 'indirection_api', None)
                )
            stack.enter_context(mock.patch.dict(known))
            for unknown in self.unknown_to_conductor:
                del known[unknown]
            yield

    def call_conductor(self, context, method, **arguments):
        serializer = objects_base.IronicObjectSerializer()

        def sent(value):
            primitive = serializer.serialize_entity(context, value)
            return serializer.deserialize_entity(
                context, json.loads(jsonutils.dumps(primitive))
            )

        self.methods_called.add(arguments.get('objmethod'))
        with self.in_conductor(arguments.get('objname')):
            try:
                try:
                    return sent(
                        getattr(self.service, method)(
                            context, **sent(arguments)
                        )
                    )
                except oslo_messaging.ExpectedException as exc:
                    raise exc.exc_info[1] from None
            except Exception as exc:
                self.raise_as_received(exc)

    def raise_as_received(self, error):
        encoded = messaging_common.serialize_remote_exception(sys.exc_info())
        raise messaging_common.deserialize_remote_exception(
            encoded, rpc.get_allowed_exmods()
        )

    def test_codes_survive_the_transport(self):
        self.assert_conflicts(PATH)
        self.assertLessEqual(
            {'create', 'save', 'destroy'}, self.methods_called
        )
        self.assert_code(404, 'template.not_found', 'get', f'{PATH}/CUSTOM_C')
        self.assert_code(
            *(400, 'deploy.refused', 'put', self.provision_path),
            {'target': 'active', 'deploy_steps': [step('bios.unknown', 110)]},
        )
        self.assert_no_hook()

        self.unknown_to_conductor = ['OutfitterTemplate']
        self.assert_code(400, 'conductor.no_hook', 'get', PATH)

    def test_conductors_own_failure_is_not_reported_as_a_missing_hook(self):
        with mock.patch.object(
            self.service.dbapi, 'get_deploy_template_list_by_names'
        ) as query:
            query.side_effect = ValueError
            failure = self.call('get', self.plan_path, status=500)
        self.assertNotIn('error_code', failure.json)


class JsonRpcTest(MessagingTest):
    def raise_as_received(self, error):
        response = json_rpc_server.WSGIService._handle_error(None, error)
        client = json_rpc_client._CallContext(
            'conductor',
            None,
            allowed_exception_namespaces=(
                json_rpc_client.Client.allowed_exception_namespaces
            ),
        )
        client._handle_error(json.loads(json.dumps(response))['error'])
