"""A BIOS password reaches the BMC, and no reader."""

import logging
import types
from unittest import mock

import fixtures
from ironic import objects
from ironic.api import method
from ironic.common import rpc
from ironic.common import states
from ironic.conductor import task_manager
from ironic.drivers.modules import deploy_utils
from oslo_utils import uuidutils

from ironic_plugin import compat
from ironic_plugin.plan.masking import MASK
from tests.functional.ironic_plugin import base
from tests.functional.ironic_plugin import bmc
from tests.steps import bios
from tests.steps import step

SECRET = 'hunter2'
ROUTES = (base.PATH, base.UPSTREAM_PATH)


class SecretsTestCase(bmc.RedfishTestCase):
    def setUp(self):
        super().setUp()
        self.config(notification_level='debug')
        self.notifier = mock.Mock()
        self.patch(rpc, 'get_versioned_notifier', lambda _: self.notifier)
        self.create(
            'CUSTOM_A', bios(LogicalProc='Disabled', SetupPassword=SECRET)
        )


class ShowingTest(SecretsTestCase):
    def assert_hidden(self):
        node = f'/nodes/{self.node.uuid}'
        events = self.call('get', f'{node}/history').json['history']
        paths = [
            node,
            '/nodes/detail',
            '/nodes?fields=deploy_step,driver_internal_info,last_error',
            f'{node}?fields=deploy_step',
            *(f'{node}/{part}' for part in ('states', 'history', 'bios')),
            f'{node}/history?detail=true',
            *(f'{node}/history/{event["uuid"]}' for event in events),
            f'{node}/bios/SetupPassword',
            f'/deploy-plans/{self.node.uuid}?last=true',
        ]
        if self.node.provision_state == states.DEPLOYWAIT:
            paths.append(f'/lookup?node_uuid={self.node.uuid}')
        for path in paths:
            self.forget_passwords()
            self.assertNotIn(SECRET, self.call('get', path).text, path)
        if events or compat.step_flow_recorder():
            history = self.call('get', f'{node}/history?detail=true')
            self.assertIn(MASK, history)

    def test_template_is_masked_on_upstreams_route(self):
        route = ROUTES[1]
        change = [{'op': 'add', 'path': '/extra/a', 'value': 'b'}]
        for response in (
            self.create('CUSTOM_B', bios(SetupPassword=SECRET), path=route),
            self.call('patch', f'{route}/CUSTOM_A', change),
            self.call('get', f'{route}/CUSTOM_A'),
            self.call('get', f'{route}?detail=true'),
            self.call('get', f'{route}?fields=steps'),
        ):
            self.assertIn(MASK, response.text)
            self.assertNotIn(SECRET, response.text)

    def test_refused_patch_does_not_quote_the_secret(self):
        path = '/steps/0/args/nothing/here'
        change = [{'op': 'add', 'path': path, 'value': 1}]
        for route in ROUTES:
            refusal = self.call('patch', f'{route}/CUSTOM_A', change, 400)
            self.assertIn('nothing', refusal.text)
            self.assertNotIn(SECRET, refusal.text)

    def test_node_is_masked_during_and_after_a_deploy(self):
        self.bmc.hides_passwords = False
        self.start('CUSTOM_A')
        self.assert_hidden()
        self.finish()
        self.assert_hidden()
        self.assertEqual(SECRET, self.bmc.values['SetupPassword'])

    def test_failure_to_read_the_password_back_does_not_quote_it(self):
        self.start('CUSTOM_A')
        self.finish(states.DEPLOYFAIL)
        self.assertIn('are not updated', self.node.last_error)
        self.assert_hidden()

    def test_errors_that_quote_the_password_alone_are_masked(self):
        with mock.patch.object(
            self.bmc, 'set_attributes', side_effect=ValueError(SECRET)
        ):
            self.start('CUSTOM_A')
        self.assertIn(f'ValueError: {MASK}', self.node.last_error)
        self.assert_hidden()

        self.start('CUSTOM_A')
        with task_manager.acquire(self.context, self.node.uuid) as task:
            deploy_utils.set_failed_state(task, f'Bad {SECRET}', False)
        self.node.refresh()
        self.assert_hidden()

    def test_history_that_is_already_stored_is_masked(self):
        self.start('CUSTOM_A')
        objects.NodeHistory(
            self.context,
            node_id=self.node.id,
            event=f'Starting with steps={[bios(SetupPassword=SECRET)]}',
        ).create()
        self.assert_hidden()

    def add_registry(self):
        entry = types.SimpleNamespace(
            name='SETUP001', attribute_type='Password'
        )
        self.bmc.registry = mock.Mock()
        self.bmc.registry.registry_entries.attributes = [entry]
        self.create('CUSTOM_B', bios(SETUP001=SECRET))
        self.notifier.reset_mock()

    def test_password_that_only_the_registry_knows_is_masked(self):
        self.add_registry()
        logger = logging.getLogger('ironic.conductor.deployments')
        self.patch(logger, 'disabled', False)
        with self.assertLogs(logger) as log:
            self.start('CUSTOM_B')
            self.assert_hidden()
            self.forget_passwords()
            self.finish()
        self.assert_hidden()
        self.assertEqual(SECRET, self.bmc.values['SETUP001'])
        for text in (str(self.notifier.mock_calls), str(log.output)):
            self.assertIn('SETUP001', text)
            self.assertNotIn(SECRET, text)

    def test_upstreams_refusal_is_masked_by_the_registry(self):
        self.add_registry()
        self.lease('CUSTOM_B')
        change = [{'op': 'add', 'path': '/steps/0/args/colour', 'value': 1}]
        self.call('patch', f'{base.PATH}/CUSTOM_B', change)
        self.pin()
        self.set_traits('CUSTOM_B')
        self.forget_passwords()
        reason = self.validation()['reason']
        self.assertIn('SETUP001', reason)
        self.assertNotIn(SECRET, reason)

    def test_template_is_masked_by_any_registry_and_is_written_back(self):
        self.add_registry()
        self.lease(deploy_steps=[bios(QuietBoot=False)])
        for route in ROUTES:
            self.forget_passwords()
            (shown,) = self.call('get', f'{route}/CUSTOM_B').json['steps']
            self.assertEqual(bios(SETUP001=MASK), shown)
            self.forget_passwords()
            change = [{'op': 'add', 'path': '/steps', 'value': [shown]}]
            self.call('patch', f'{route}/CUSTOM_B', change)
        self.forget_passwords()
        self.assertNotIn(SECRET, str(self.plan('?template=CUSTOM_B')))
        self.assertNotIn(SECRET, str(self.notifier.mock_calls))
        self.assertEqual(SECRET, self.lease('CUSTOM_B')['SETUP001'])

    def test_upstreams_refusal_is_masked_while_ironic_is_pinned(self):
        change = [{'op': 'add', 'path': '/steps/0/args/colour', 'value': 1}]
        self.call('patch', f'{base.PATH}/CUSTOM_A', change)
        self.set_traits('CUSTOM_A')
        self.pin()
        refusal = self.deploy(400)
        self.assertIn('colour', refusal)
        self.assertNotIn(SECRET, refusal)

    def test_notifications_and_the_conductors_log_are_masked(self):
        logger = logging.getLogger('ironic.conductor.deployments')
        self.patch(logger, 'disabled', False)
        with self.assertLogs(logger) as log:
            self.start('CUSTOM_A')
            self.finish(states.DEPLOYFAIL)
        sent = str(self.notifier.mock_calls)
        for kind in ('deploytemplate.create', 'node.provision_set'):
            self.assertIn(kind, sent)
        for text in (sent, str(log.output)):
            self.assertIn('SetupPassword', text)
            self.assertNotIn(SECRET, text)


class WritingBackTest(SecretsTestCase):
    def read(self, route):
        return self.call('get', f'{route}/CUSTOM_A').json['steps']

    def test_steps_that_are_edited_and_written_back_keep_the_password(self):
        for priority, route in enumerate(ROUTES, 120):
            (edited,) = self.read(route)
            edited['priority'] = priority
            edited['args']['settings'].reverse()
            steps = [bios(QuietBoot=False), edited]
            change = [{'op': 'add', 'path': '/steps', 'value': steps}]
            self.call('patch', f'{route}/CUSTOM_A', change)
            change = [{'op': 'remove', 'path': '/steps/0'}]
            self.call('patch', f'{route}/CUSTOM_A', change)

        self.start('CUSTOM_A')
        self.assertEqual(SECRET, self.bmc.pending_attributes['SetupPassword'])

    def test_patch_that_would_show_a_stored_secret_is_refused(self):
        setting = '/steps/0/args/settings/1'
        name, value = f'{setting}/name', f'{setting}/value'
        rename = {'op': 'replace', 'path': name, 'value': 'SetupPasword'}
        for route in ROUTES:
            for change in (
                rename,
                {'op': 'copy', 'from': value, 'path': '/extra/a'},
                {'op': 'move', 'from': value, 'path': '/description'},
            ):
                refusal = self.call(
                    'patch', f'{route}/CUSTOM_A', [change], 400
                )
                self.assertNotIn(SECRET, refusal.text)
        self.assertEqual(
            [bios(LogicalProc='Disabled', SetupPassword=MASK)],
            self.read(base.PATH),
        )

        path = f'{base.PATH}/CUSTOM_A'
        self.call('patch', path, [{**rename, 'value': 'SysPassword'}])
        given = {'op': 'replace', 'path': value, 'value': 'new'}
        self.assertEqual(
            [bios(LogicalProc='Disabled', SetupPasword='new')],
            self.call('patch', path, [rename, given]).json['steps'],
        )

    def test_part_of_a_secret_can_be_patched(self):
        login = {'user': 'a', 'key': SECRET}
        self.create('CUSTOM_B', step('deploy.any', 50, credentials=login))
        path = '/steps/0/args/credentials/user'
        change = [{'op': 'replace', 'path': path, 'value': 'b'}]
        self.call('patch', f'{base.PATH}/CUSTOM_B', change)
        stored = objects.DeployTemplate.get_by_name(self.context, 'CUSTOM_B')
        self.assertEqual(
            {'credentials': {**login, 'user': 'b'}}, stored.steps[0]['args']
        )

    def test_copy_with_a_masked_password_is_refused(self):
        steps = self.read(base.PATH)
        self.create('CUSTOM_B', bios(LogicalProc='Disabled'))
        change = [{'op': 'replace', 'path': '/steps', 'value': steps}]
        for route in ROUTES:
            for refusal in (
                self.create('CUSTOM_C', *steps, path=route, status=400),
                self.call('patch', f'{route}/CUSTOM_B', change, 400),
            ):
                self.assertIn('Give the secret itself', refusal.text)
        self.assertIn('Give the secret', self.deploy(400, deploy_steps=steps))

    def test_masked_password_is_refused_in_manual_cleaning(self):
        (copied,) = self.read(base.PATH)
        del copied['priority']
        self.provision('manage')
        refusal = self.provision('clean', 400, clean_steps=[copied])
        self.assertIn('Give the secret itself', refusal.text)

    def test_template_that_already_has_a_mask_is_not_deployed(self):
        objects.DeployTemplate(
            self.context,
            uuid=uuidutils.generate_uuid(),
            name='CUSTOM_B',
            steps=[bios(SetupPassword=MASK)],
        ).create()
        self.set_traits('CUSTOM_B')
        self.assertIn('Give the secret itself', self.deploy(400))
        self.pin()
        self.assertIn('Give the secret itself', self.deploy(400))
        self.assertEqual(1, len(self.plan()['problems']))


class MistakenRequestTest(SecretsTestCase):
    """With debug on, Ironic logs the message of each refusal."""

    def setUp(self):
        super().setUp()
        # The logging configuration of Ironic's migrations disables this.
        self.patch(method.LOG.logger, 'disabled', False)
        self.log = self.useFixture(
            fixtures.FakeLogger(method.__name__, logging.DEBUG)
        )

    def assert_refused_without_secret(self, verb, path, body, reason):
        refusal = self.call(verb, path, body, 400)
        for text in (base.message_of(refusal), self.log.output):
            self.assertIn(reason, text)
            self.assertNotIn(SECRET, text)

    def test_patch_of_a_password_with_the_wrong_index(self):
        path = '/steps/0/args/settings/7/value'
        patch = [{'op': 'replace', 'path': path, 'value': SECRET}]
        for route in ROUTES:
            self.assert_refused_without_secret(
                'patch', f'{route}/CUSTOM_A', patch, path
            )

    def test_patch_that_is_not_a_list_of_operations(self):
        path = '/steps/0/args/settings/1/value'
        operation = {'op': 'replace', 'path': path, 'value': SECRET}
        for route in ROUTES:
            for patch in (operation, [[operation]]):
                self.assert_refused_without_secret(
                    'patch', f'{route}/CUSTOM_A', patch, 'list of objects'
                )

    def test_template_that_is_sent_in_a_list(self):
        template = {'name': 'CUSTOM_B', 'steps': [bios(SETUP001=SECRET)]}
        for route in ROUTES:
            self.assert_refused_without_secret(
                'post', route, [template], 'has to be an object'
            )

    def test_step_that_is_not_sent_in_a_list(self):
        path = f'/nodes/{self.node.uuid}/states/provision'
        for target, key in (
            ('active', 'deploy_steps'),
            ('clean', 'clean_steps'),
        ):
            body = {'target': target, key: bios(SetupPassword=SECRET)}
            self.assert_refused_without_secret('put', path, body, key)
