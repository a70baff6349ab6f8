from ironic_plugin.plan import rules
from tests.functional.ironic_plugin import base
from tests.steps import bios
from tests.steps import old_raid
from tests.steps import step

PATH, UPSTREAM_PATH = base.PATH, base.UPSTREAM_PATH
STEPS = [bios(**{name: 1}) for name in 'cab']


class VersionsTest(base.IronicTestCase):
    def test_range_is_shown_and_the_version_echoed(self):
        response = self.call('get', '/outfitter', version='latest')
        self.assertEqual(
            {'outfitter': {'min_version': '1.0', 'max_version': '1.5'}},
            response.json,
        )
        self.assertEqual('1.5', response.headers[base.HEADER])

    def test_templates_answer_at_the_first_version_and_plans_do_not(self):
        self.assertEqual(
            '1.0', self.call('get', PATH, version=None).headers[base.HEADER]
        )
        refusal = self.call(
            'get', '/deploy-plans/node', status=404, version=None
        )
        self.assertIn('needs Outfitter API 1.4', refusal.text)

    def test_unknown_version_gets_406(self):
        for path in ('/outfitter', PATH):
            self.assertIn(
                '9.9', self.call('get', path, status=406, version='9.9').text
            )


class TemplatesTest(base.IronicTestCase):
    def change(self, op, path, value=None, status=200, route=PATH):
        operation = {'op': op, 'path': path, 'value': value}
        if op == 'remove':
            del operation['value']
        return self.call('patch', f'{route}/CUSTOM_A', [operation], status)

    def test_specifications_example_is_stored_as_it_is_written(self):
        example = old_raid(delete_configuration=True)
        created = self.create('CUSTOM_A', example)
        template = created.json

        self.assertEqual([example], template['steps'])
        self.assertTrue(
            created.location.endswith(f'{PATH}/{template["uuid"]}')
        )
        for name in ('CUSTOM_A', template['uuid']):
            self.assertEqual(template, self.call('get', f'{PATH}/{name}').json)
        self.assertEqual(
            {'deploy-templates': [template]}, self.call('get', PATH).json
        )
        self.create('CUSTOM_A', example, status=409)
        self.create('CUSTOM_B', example, status=409, uuid=template['uuid'])
        self.change('replace', '/uuid', template['uuid'], 400)
        self.call('delete', f'{PATH}/CUSTOM_A', status=204)
        for method in ('get', 'delete'):
            self.call(method, f'{PATH}/CUSTOM_A', status=404)

    def test_repeats_order_and_aliases_last_through_either_routes_updates(
        self,
    ):
        self.create('CUSTOM_A', *STEPS[:2], aliases=['HW_CPU_X86_VMX'])
        self.change('add', '/steps/1', STEPS[2], route=UPSTREAM_PATH)
        self.change('add', '/extra/owner', 'us', route=UPSTREAM_PATH)
        self.change('add', '/aliases/-', 'CUSTOM_B')
        self.change('add', '/aliases/-', 'CUSTOM_C', 400, UPSTREAM_PATH)

        expected = [STEPS[0], STEPS[2], STEPS[1]]
        for route in (UPSTREAM_PATH, PATH):
            shown = self.call('get', f'{route}/CUSTOM_A').json
            self.assertEqual(
                (expected, {'owner': 'us'}), (shown['steps'], shown['extra'])
            )
        self.assertEqual(['CUSTOM_B', 'HW_CPU_X86_VMX'], shown['aliases'])

    def test_refused_update_changes_nothing(self):
        self.create('CUSTOM_B', *STEPS, path=UPSTREAM_PATH)
        before = self.create('CUSTOM_A', *STEPS).json
        operations = [
            {'op': 'remove', 'path': '/steps/0'},
            {'op': 'add', 'path': '/aliases/-', 'value': 'CUSTOM_C'},
            {'op': 'replace', 'path': '/name', 'value': 'CUSTOM_B'},
        ]
        self.call('patch', f'{PATH}/CUSTOM_A', operations, 409)
        self.change('remove', '/steps', status=400)
        self.change('replace', '/aliases', ['not a trait'], 400)
        self.assertEqual(before, self.call('get', f'{PATH}/CUSTOM_A').json)

    def test_list_is_paginated(self):
        for name in 'CAB':
            self.create(f'CUSTOM_{name}', *STEPS)
        first = self.call('get', f'{PATH}?limit=2&sort_key=name').json
        rest = self.call('get', first['next'].partition('/v1')[2]).json
        self.assertEqual(
            ['CUSTOM_A', 'CUSTOM_B', 'CUSTOM_C'],
            [
                template['name']
                for page in (first, rest)
                for template in page['deploy-templates']
            ],
        )
        for query in ('sort_key=steps', 'limit=-1', 'marker=x', 'colour=red'):
            self.call('get', f'{PATH}?{query}', status=400)

    def test_what_can_never_work_gets_400_with_the_reason(self):
        self.config(disallow_deploy_steps=['bios.factory_reset'], group='api')
        for steps, reason in (
            ([step('deploy.write_image', 35)], 'Its priority is 80'),
            ([step('deploy.deploy', 100)] * 2, 'only once'),
            ([step('bios.factory_reset', 110)], 'disallow_deploy_steps'),
            ([bios(0), bios(110)], 'both disabled and used'),
            ([{**bios(), 'args': {'settings': {'a': 1}}}], 'as a list'),
            ([bios()] * 65, 'at most 64 steps'),
            ([bios(a='x' * rules.MAX_BYTES)], '48 KiB'),
            ([bios('9' * 5000)], 'A priority is at most'),
            ([step(f'bios.{"x" * 256}', 1)], 'at most 255'),
        ):
            for route in (PATH, UPSTREAM_PATH):
                refusal = self.create(
                    'CUSTOM_A', *steps, status=400, path=route
                )
                self.assertIn(reason, refusal.text)
        for route in (PATH, UPSTREAM_PATH):
            self.call('post', route, [], 400)
            body = {'name': 'CUSTOM_A', 'steps': STEPS}
            self.call('post', f'{route}?colour=red', body, 400)
        self.call('get', f'{PATH}/CUSTOM_A/steps', status=404)
        self.create(
            'CUSTOM_A',
            *(step('deploy.write_image', 80), step('deploy.boot_instance', 0)),
            step('bios.factory_reset', 0),
        )
        self.change('replace', '/steps/0/priority', 81, 400)

    def test_secret_is_masked_and_survives_a_patch(self):
        shown = self.create('CUSTOM_A', bios(AdminPassword='hunter2'))
        self.assertNotIn('hunter2', shown.text)
        self.change('replace', '/steps/0/priority', 120)
        stored = self.dbapi.get_deploy_template_by_name('CUSTOM_A')
        self.assertEqual(
            bios(AdminPassword='hunter2')['args'], stored.steps[0].args
        )

    def test_only_what_upstream_can_express_is_written_while_pinned(self):
        self.create('CUSTOM_A', *STEPS, aliases=['CUSTOM_X'])
        self.pin()
        self.assertIn(
            'pinned', self.create('CUSTOM_B', *STEPS, status=400).text
        )
        self.create('CUSTOM_B', STEPS[0], aliases=['CUSTOM_X'], status=400)
        for needs_hook in (old_raid(), step('deploy.deploy', 100)):
            self.create('CUSTOM_B', needs_hook, status=400)
        self.create('CUSTOM_B', STEPS[0])
        self.change('add', '/extra/note', 'kept')
