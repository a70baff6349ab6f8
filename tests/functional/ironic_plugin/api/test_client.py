"""The SDK, the commands and the manual's sample, against Ironic's API."""

import json
import pathlib
from unittest import mock

import fixtures
from ironicclient import client
from ironicclient.osc import plugin
from openstack import exceptions as sdk_exceptions
from openstack.image.v2 import image
from osc_lib import exceptions

from osc_plugin import baremetal
from outfitter import errors
from outfitter import microversion
from tests import clients
from tests import manual
from tests.functional.ironic_plugin import base
from tests.steps import bios


class ClientTestCase(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.transport = clients.Transport(self.app.app, {})
        self.cloud = clients.connect(self.transport)
        self.ironic = self.cloud.baremetal

    def openstack(self, action, *arguments):
        return clients.run_command(
            f'baremetal deploy {action}',
            *arguments,
            # The shell has this version unless the user names one.
            sdk_connection=clients.connect(
                self.transport, baremetal_api_version=plugin.LATEST_VERSION
            ),
            baremetal=client.get_client(
                1,
                session=self.cloud.session,
                endpoint=clients.URL,
                os_ironic_api_version='1.87',
            ),
        )

    def stored(self, name):
        return self.call('get', f'{base.PATH}/{name}').json


class AliasesTest(ClientTestCase):
    def test_aliases_are_listed_and_added_unless_they_would_be_ambiguous(self):
        self.start_conductor()
        self.create('CUSTOM_A', bios(a=1), aliases=['CUSTOM_X', 'CUSTOM_Y'])
        self.create('CUSTOM_B', bios(b=1), aliases=['CUSTOM_Y'])
        self.enroll([], ['CUSTOM_B'], resource_class='gold')
        listed = self.openstack('template list', '--long', '-f', 'json')
        self.assertEqual(
            [['CUSTOM_X', 'CUSTOM_Y'], ['CUSTOM_Y']],
            [list(row.values())[-1] for row in json.loads(listed)],
        )
        (row,) = json.loads(
            self.openstack(
                *('template enable', 'CUSTOM_A', '--resource-class=gold'),
                *('--with-aliases', '-f', 'json'),
            )
        )
        self.assertRegex(row['Reason'], 'unchecked: a. CUSTOM_Y is not added')
        self.assertEqual(
            ['CUSTOM_A', 'CUSTOM_B', 'CUSTOM_X'],
            sorted(self.ironic.get_node(self.node.uuid).traits),
        )

    def test_image_requests_a_template(self):
        self.start_conductor()
        self.create('CUSTOM_A', bios(a=1))
        self.enroll([], ['CUSTOM_A'])
        glance = mock.Mock()
        glance.find_image.return_value = image.Image.existing(
            **{'id': 'a', 'trait:CUSTOM_A': 'required', 'os_distro': 'debian'}
        )
        shown = clients.run_command(
            *('baremetal deploy plan show', self.node.uuid, '--image=debian'),
            sdk_connection=self.cloud,
            image=glance,
        )
        self.assertIn('CUSTOM_A', shown)


class SdkTest(ClientTestCase):
    def test_sample_changes_two_templates_and_previews_a_deploy(self):
        self.start_conductor()
        for name in ('CUSTOM_VMX_ON', 'CUSTOM_MIRROR'):
            self.create(name, bios(a=1), aliases=[f'{name}_OLD'])
        self.enroll([], ['CUSTOM_VMX_ON'], name='node-0')

        printed = manual.run_sample(
            'sample-deploy-templates', cloud=self.cloud
        )

        self.assertEqual([[]], printed)
        self.assertEqual(
            ['HW_CPU_X86_VMX'], self.stored('CUSTOM_VMX_ON')['aliases']
        )
        mirror = self.stored('CUSTOM_MIRROR')
        self.assertEqual(
            ['CUSTOM_MIRROR_OLD', 'CUSTOM_SAFE'], mirror['aliases']
        )
        self.assertEqual('RAID 1 for the root volume', mirror['description'])

    def test_inherited_methods_send_the_version(self):
        baremetal.DeployTemplate(
            name='CUSTOM_A', steps=[bios(a=1)], description='Old'
        ).create(self.ironic)
        template = baremetal.DeployTemplate.find(
            self.ironic, 'CUSTOM_A', False
        )
        self.assertEqual('Old', template.description)

        template.description = 'New'
        template.commit(self.ironic)
        (listed,) = baremetal.DeployTemplate.list(self.ironic, sort_key='name')
        self.assertEqual('New', listed.description)

        template.delete(self.ironic)
        self.call('get', f'{base.PATH}/CUSTOM_A', status=404)
        self.assertEqual(
            {str(microversion.MAXIMUM)},
            {
                version
                for path, version in self.transport.sent
                if base.PATH in path
            },
        )
        self.assertEqual(1, self.transport.sent.count(('/v1/outfitter', None)))

    def test_refusal_is_openstacksdks_exception_with_the_code(self):
        self.create('CUSTOM_A', bios(a=1))
        duplicate = baremetal.DeployTemplate(
            name='CUSTOM_A', steps=[bios(a=1)]
        )
        for exception_class, call in (
            (sdk_exceptions.ConflictException, duplicate.create),
            (
                sdk_exceptions.NotFoundException,
                baremetal.DeployTemplate(id='CUSTOM_B').delete,
            ),
        ):
            error = self.assertRaises(exception_class, call, self.ironic)
            self.assertIs(exception_class, type(error))
            self.assertIn('CUSTOM_', error.details)
            self.assertEqual(
                error.status_code, errors.Code(error.error_code).status
            )

    def test_api_1_4_gives_aliases_but_no_description_or_code(self):
        self.create('CUSTOM_A', bios(a=1), description='Fast')
        self.transport.maximum = microversion.Version(1, 4)

        template = baremetal.DeployTemplate.of(self.ironic, 'CUSTOM_A')
        template.add_aliases(self.ironic, ['CUSTOM_B'])
        error = self.assertRaises(
            sdk_exceptions.NotFoundException,
            *(baremetal.DeployTemplate.of, self.ironic, 'CUSTOM_C'),
        )

        self.assertEqual(
            (['CUSTOM_B'], None, None),
            (template.aliases, template.description, error.error_code),
        )


class CommandTest(ClientTestCase):
    def create_with(self, *options):
        steps = json.dumps([bios(a=1)])
        return json.loads(
            self.openstack(
                'template create',
                *('--name=CUSTOM_A', '--steps', steps, '-f', 'json', *options),
            )
        )

    def test_upstream_commands_read_steps_as_windows_saves_them(self):
        path = pathlib.Path(self.useFixture(fixtures.TempDir()).join('steps'))
        for action, value in (('create', '\U0001f600'), ('set', 'é')):
            steps = [bios(a=value)]
            path.write_text(json.dumps(steps, indent='\t'), 'utf-16')
            self.openstack(f'template {action}', 'CUSTOM_A', f'--steps={path}')
            self.assertEqual(steps, self.stored('CUSTOM_A')['steps'])

    def test_bad_steps_are_refused_before_anything_is_changed(self):
        self.create_with()
        for action in ('create', 'set'):
            with self.assertRaisesRegex(exceptions.CommandError, 'nested'):
                self.openstack(
                    f'template {action}',
                    *('CUSTOM_A', '--alias=CUSTOM_B', '--steps', '[' * 5000),
                )
        self.assertEqual([], self.stored('CUSTOM_A')['aliases'])

    def test_template_is_created_with_every_field(self):
        shown = self.create_with(
            '--alias=CUSTOM_B', '--description=Fast', '--extra=by=us'
        )
        stored = self.call('get', f'{base.PATH}/CUSTOM_A').json
        del stored['links']
        self.assertEqual(stored, shown)
        self.assertEqual(
            (['CUSTOM_B'], 'Fast', {'by': 'us'}),
            (shown['aliases'], shown['description'], shown['extra']),
        )

    def test_refusal_leaves_no_template_though_a_node_has_its_trait(self):
        self.enroll(['CUSTOM_A'])
        for option, message in (
            ('--alias=bad', "'bad'"),
            (f'--description={"x" * 256}', 'too long'),
        ):
            with self.assertRaisesRegex(exceptions.CommandError, message):
                self.create_with(option)
            self.call('get', f'{base.PATH}/CUSTOM_A', status=404)


class OlderIronicTest(ClientTestCase):
    def setUp(self):
        super().setUp()
        self.start_conductor()
        self.create('CUSTOM_A', bios(a=1), aliases=['CUSTOM_B'])
        self.enroll([], resource_class='metal')
        self.config(pin_release_version='2024.1')

    def test_commands_negotiate(self):
        self.assertIn('CUSTOM_B', self.openstack('template show', 'CUSTOM_A'))
        self.openstack('template set', 'CUSTOM_A', '--no-alias')
        self.assertEqual([], self.stored('CUSTOM_A')['aliases'])
        enable = ('template enable', 'CUSTOM_A', '--resource-class=metal')
        self.assertIn('enabled', self.openstack(*enable))
        plan = self.openstack('plan show', self.node.uuid, '--trait=CUSTOM_A')
        self.assertIn('bios.apply_configuration', plan)

    def test_version_that_the_user_names_is_required(self):
        self.patch(plugin, 'OS_BAREMETAL_API_LATEST', False)
        self.assertRaises(
            sdk_exceptions.ConfigException,
            *(self.openstack, 'plan show', self.node.uuid),
        )
        with self.assertLogs('osc_plugin', 'WARNING') as log:
            self.openstack('template show', 'CUSTOM_A')
        self.assertIn('aliases', log.output[0])
