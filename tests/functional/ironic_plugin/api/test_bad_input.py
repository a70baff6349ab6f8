"""Bad input gets 400, and a template that already holds some still opens."""

import json
from unittest import mock

from ironic import objects
from ironic.common import rpc
from ironic.common import states
from oslo_utils import uuidutils

from tests.functional.ironic_plugin import base
from tests.steps import bios
from tests.steps import step

ROUTES = (base.PATH, base.UPSTREAM_PATH)
#: Python's parser accepts these values, or fails on them with no JSON error.
BAD_VALUES = (
    ('9' * 100_000, 'digits'),
    ('NaN', 'NaN'),
    ('-Infinity', 'infinite'),
    ('1e999', 'too large'),
    (r'"\ud800"', 'surrogate'),
    ('[' * 2000 + ']' * 2000, 'nested'),
)


def with_value(body, text):
    """Return a body as JSON, with this text in place of the string VALUE."""
    return json.dumps(body).replace('"VALUE"', text).encode()


def nested(depth):
    value = 1
    for _ in range(depth):
        value = {'a': value}
    return value


def operation(op, path, value=None):
    return {'op': op, 'path': path, 'value': value}


class BadInputTestCase(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.start_conductor()
        self.enroll([])
        self.provision_path = f'/nodes/{self.node.uuid}/states/provision'

    def assert_refused(self, method, path, body, reason='', **options):
        response = self.send(method, path, body, **options)
        request = f'{method} {path[:80]} {body[:150]}'
        with self.subTest(request):
            self.assertEqual(400, response.status_int, response.text[:300])
            self.assertIn(reason, response.text)


class RefusalTest(BadInputTestCase):
    def setUp(self):
        super().setUp()
        self.before = self.create('CUSTOM_A', bios(a=1)).json

    def tearDown(self):
        listed = self.call('get', base.PATH).json['deploy-templates']
        self.assertEqual([self.before], listed)
        self.node.refresh()
        self.assertEqual(states.AVAILABLE, self.node.provision_state)
        super().tearDown()

    def requests_with(self, bad_step):
        """Yield a request to each route that takes a step."""
        for route in ROUTES:
            yield 'POST', route, {'name': 'CUSTOM_B', 'steps': [bad_step]}
            patch = [operation('add', '/steps/-', bad_step)]
            yield 'PATCH', f'{route}/CUSTOM_A', patch
        deploy = {'target': 'active', 'deploy_steps': [bad_step]}
        yield 'PUT', self.provision_path, deploy

    def test_value_that_json_or_the_database_cannot_hold(self):
        for method, path, body in self.requests_with(bios(a='VALUE')):
            for text, reason in BAD_VALUES:
                # Ironic's own limit on depth ignores the second type.
                for subtype in ('json', 'javascript'):
                    self.assert_refused(
                        *(method, path, with_value(body, text), reason),
                        content_type=f'application/{subtype}',
                    )

    def test_body_that_is_not_json_or_has_the_wrong_type(self):
        for method, path, _ in self.requests_with(None):
            for body in (b'{', b'\xff', b'null', b'1', b'"a"', b'[null]', b''):
                self.assert_refused(method, path, body)
            self.assert_refused(
                method, path, b'1', content_type='application/json; charset=no'
            )

    def test_template_that_is_sent_as_a_malformed_form(self):
        for route in ROUTES:
            self.assert_refused(
                'POST', route, b'a=1', content_type='multipart/form-data'
            )

    def test_step_with_a_bad_name_priority_or_form(self):
        for bad_step, reason in (
            (step('bios.a\n', 110), 'control character'),
            (step('bios.a\0b', 110), 'control character'),
            (step('bios.a\x1b[2J', 110), 'control character'),
            (step(f'bios.{"a" * 256}', 110), 'at most 255'),
            (bios('9' * 100_000), 'A priority is at most'),
            (bios(2**31), 'A priority is at most'),
            (bios(a='a' * 50_000), '48 KiB'),
            ({}, ''),
            (1, ''),
        ):
            for method, path, body in self.requests_with(bad_step):
                self.assert_refused(
                    method, path, json.dumps(body).encode(), reason
                )

    def test_name_or_alias_with_a_control_character(self):
        for route, field, value in (
            (base.PATH, 'aliases', ['CUSTOM_B\n']),
            *((route, 'name', 'CUSTOM_B\n') for route in ROUTES),
        ):
            template = {'name': 'CUSTOM_B', 'steps': [bios()], field: value}
            patch = [operation('replace', f'/{field}', value)]
            for refusal in (
                self.call('post', route, template, 400),
                self.call('patch', f'{route}/CUSTOM_A', patch, 400),
            ):
                self.assertIn(
                    r"'CUSTOM_B\n' has a control character",
                    base.message_of(refusal),
                )

    def test_uuid_that_is_too_long_for_its_column(self):
        uuid = f'urn:uuid:{uuidutils.generate_uuid()}'
        self.create('CUSTOM_B', bios(), uuid=uuid, status=400)

    def test_patch_whose_path_leads_into_a_value(self):
        for route in ROUTES:
            for op in ('add', 'replace', 'remove'):
                for path in (
                    '/name/0',
                    '/steps/0/priority/a',
                    f'/steps/{"9" * 5000}',
                ):
                    patch = json.dumps([operation(op, path, 1)]).encode()
                    self.assert_refused('PATCH', f'{route}/CUSTOM_A', patch)

    def test_one_patch_whose_operations_each_go_deeper(self):
        patch = [
            operation('add', '/extra' + '/a' * depth, nested(20))
            for depth in range(1, 600, 20)
        ]
        for route in ROUTES:
            refusal = self.call('patch', f'{route}/CUSTOM_A', patch, 400)
            self.assertIn('more than 32 deep', refusal.text)

    def test_body_that_repeats_an_argument_of_the_path(self):
        for route in ROUTES:
            body = b'{"template_ident": "CUSTOM_B"}'
            self.assert_refused('DELETE', f'{route}/CUSTOM_A', body)
        body = b'{"target": "active", "node_ident": "another"}'
        self.assert_refused('PUT', self.provision_path, body)

    def test_path_that_goes_on_past_its_resource_is_not_found(self):
        requests = [
            ('get', f'/deploy-plans/{self.node.uuid}', None),
            ('put', self.provision_path, {'target': 'active'}),
        ]
        for route in ROUTES:
            path = f'{route}/CUSTOM_A'
            requests += [
                ('get', path, None),
                ('patch', path, [operation('add', '/extra/a', 1)]),
                ('delete', path, None),
            ]
        for method, path, body in requests:
            for rest in ('/a', '/a/b/c/d'):
                refusal = self.call(method, path + rest, body, 404)
                self.assertEqual(
                    'outfitter.resource.not_found', refusal.json['error_code']
                )

    def test_bad_path_or_query(self):
        plan = f'/deploy-plans/{self.node.uuid}'
        for path in (
            f'{plan}?traits=CUSTOM_A%0A',
            f'{plan}?traits=%00',
            f'{plan}?traits=%ff',
            f'{plan}?traits={"A" * 256}',
            f'{plan}?traits=A&traits=B',
            f'{plan}?template=%00',
            f'{plan}?template=%ed%a0%80',
            f'{plan}?last=perhaps',
            f'{plan}?node_ident=another',
            '/deploy-plans/%ff',
            '/outfitter?colour=red',
            *(f'{route}/%ff' for route in ROUTES),
            *(f'{route}/CUSTOM_A%0A' for route in ROUTES),
            *(f'{route}/CUSTOM_A?template_ident=B' for route in ROUTES),
            *(f'{route}?limit={"9" * 100_000}' for route in ROUTES),
            *(f'{route}?sort_key=%ff' for route in ROUTES),
        ):
            self.assert_refused('GET', path, b'')


class StoredTest(BadInputTestCase):
    """Templates as commit 65c0b3c accepted them, in Ironic's own tables."""

    def setUp(self):
        super().setUp()
        self.config(notification_level='debug')
        self.notifier = mock.Mock()
        self.patch(rpc, 'get_versioned_notifier', lambda _: self.notifier)

    def store(self, value, name='CUSTOM_A'):
        template = objects.DeployTemplate(
            self.context,
            uuid=uuidutils.generate_uuid(),
            name=name,
            steps=[bios(a=value)],
            extra={'a': value},
        )
        template.create()
        return template.uuid

    def strict_get(self, path):
        text = self.call('get', path).text
        return json.loads(text, parse_constant=self.fail)

    def test_patches_cannot_deepen_arguments_past_the_limit(self):
        self.create('CUSTOM_A', step('deploy.any', 50, a=nested(20)))
        path = '/steps/0/args' + '/a' * 21
        for route in ROUTES:
            for depth, status in ((8, 200), (9, 400)):
                patch = [operation('replace', path, nested(depth))]
                self.call('patch', f'{route}/CUSTOM_A', patch, status)

    def test_nan_and_infinity_are_served_as_strings(self):
        self.store([float('nan'), float('-inf')])
        shown = ['NaN', '-Infinity']
        for template in (
            *(self.strict_get(f'{route}/CUSTOM_A') for route in ROUTES),
            *self.strict_get(base.PATH)['deploy-templates'],
            *self.strict_get(f'{ROUTES[1]}?detail=true')['deploy_templates'],
        ):
            self.assertEqual(
                ([bios(a=shown)], {'a': shown}),
                (template['steps'], template['extra']),
            )
        plan = f'/deploy-plans/{self.node.uuid}?template=CUSTOM_A'
        self.assertEqual(
            bios(a=shown)['args'], self.strict_get(plan)['steps'][0]['args']
        )

    def test_node_that_runs_a_stored_nan_is_served_as_valid_json(self):
        self.store(float('nan'))
        self.set_traits('CUSTOM_A')
        self.patch(
            base.DeployableBIOS,
            'execute_deploy_step',
            lambda *_: states.DEPLOYWAIT,
        )
        self.provision('active')
        node = self.strict_get(f'/nodes/{self.node.uuid}')
        last = self.strict_get(f'/deploy-plans/{self.node.uuid}?last=true')
        for running in (node['deploy_step'], last['steps'][0]):
            self.assertEqual(bios(a='NaN')['args'], running['args'])

    def test_template_beyond_a_limit_is_shown_renamed_mended_and_deleted(self):
        setting = '/steps/0/args/settings/0/value'
        for route in ROUTES:
            for value in (float('nan'), nested(40), nested(520)):
                path = f'{route}/{self.store(value)}'
                self.strict_get(path)
                self.strict_get(base.PATH)

                rename = operation('replace', '/name', 'CUSTOM_B')
                self.call('patch', path, [rename])
                stored = self.dbapi.get_deploy_template_by_name('CUSTOM_B')
                self.assertEqual(
                    json.dumps([bios(a=value)['args'], {'a': value}]),
                    json.dumps([stored.steps[0].args, stored.extra]),
                )

                reorder = operation('replace', '/steps/0/priority', 120)
                self.call('patch', path, [reorder], 400)
                mend = [
                    operation('replace', setting, 1),
                    operation('remove', '/extra/a'),
                ]
                mended = self.call('patch', path, [reorder, *mend]).json
                self.assertEqual(
                    ([bios(120, a=1)], {}), (mended['steps'], mended['extra'])
                )
                self.call('delete', path, status=204)

                self.notifier.reset_mock()
                self.call('delete', f'{route}/{self.store(value)}', status=204)
                self.assertIn('delete.end', str(self.notifier.mock_calls))

    def test_template_is_planned_whole_or_refused_as_too_deep(self):
        self.store(nested(40))
        plan = self.plan('?template=CUSTOM_A')
        self.assertEqual([], plan['problems'])
        self.assertEqual(bios(a=nested(40))['args'], plan['steps'][0]['args'])

        self.store(nested(520), 'CUSTOM_B')
        self.set_traits('CUSTOM_B')
        self.assertIn('nested too deeply', self.plan()['problems'][0])
        self.assertIn('nested too deeply', self.deploy(400))

    def test_name_with_a_control_character_can_be_mended(self):
        uuid = self.store(1, name='CUSTOM_A\n')
        path = f'{base.PATH}/{uuid}'
        self.call('patch', path, [operation('add', '/extra/b', 2)])
        rename = [operation('replace', '/name', 'CUSTOM_A')]
        self.assertEqual(
            'CUSTOM_A', self.call('patch', path, rename).json['name']
        )
