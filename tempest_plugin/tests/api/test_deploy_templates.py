"""``/v1/deploy-templates``."""

from tempest.lib import decorators
from tempest.lib import exceptions

from tempest_plugin import clients
from tempest_plugin.tests import templates

STEPS = [
    templates.step('deploy.inject_files', 50, files=[name]) for name in 'cab'
]


class DeployTemplatesTest(templates.TemplatesTest):
    @decorators.idempotent_id('6e0b3f81-7c2d-4a96-8d15-b4f9a2c7e053')
    def test_template_keeps_repeats_order_and_aliases(self) -> None:
        alias = templates.trait('ALIAS')
        created = self.create_template('FILES', *STEPS[:2], aliases=[alias])
        path = f'deploy-templates/{created["name"]}'

        change = [{'op': 'add', 'path': '/steps/0', 'value': STEPS[2]}]
        changed = self.ironic.call('PATCH', path, change)

        self.assertEqual([STEPS[2], *STEPS[:2]], changed['steps'])
        self.assertEqual([alias], changed['aliases'])
        self.assertIn(
            changed,
            self.ironic.call('GET', 'deploy-templates')['deploy-templates'],
        )
        from_ironic = self.ironic.call(
            'GET', f'deploy_templates/{created["uuid"]}'
        )
        self.assertEqual(changed['steps'], from_ironic['steps'])
        self.ironic.call('DELETE', path, status=204)
        self.assertRaises(exceptions.NotFound, self.ironic.call, 'GET', path)

    @decorators.idempotent_id('a95d2c47-1e68-4b03-9f7a-0c3e6d8b5192')
    def test_what_can_never_work_is_refused(self) -> None:
        late = templates.step('deploy.write_image', 35)
        refusal = self.assertRaises(
            exceptions.BadRequest, self.create_template, 'LATE', late
        )
        self.assertIn('Its priority is 80', str(refusal))

    @decorators.idempotent_id('d3174b9a-85f0-42ce-a6b1-7e2f09c4d865')
    def test_members_cannot_read_or_write_templates(self) -> None:
        member = clients.BaremetalClient(self.os_primary)
        path = (
            f'deploy-templates/{self.create_template("OURS", *STEPS)["uuid"]}'
        )
        for method, target, body in (
            ('GET', 'deploy-templates', None),
            ('POST', 'deploy-templates', {'name': 'CUSTOM_X', 'steps': STEPS}),
            ('GET', path, None),
            ('PATCH', path, [{'op': 'remove', 'path': '/steps/0'}]),
            ('DELETE', path, None),
        ):
            self.assertRaises(
                exceptions.Forbidden, member.call, method, target, body
            )
