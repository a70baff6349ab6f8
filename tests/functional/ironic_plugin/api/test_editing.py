"""An edit loses nothing: no field, no other edit, and no node's steps."""

from unittest import mock

from ironic import objects
from ironic.api.controllers.v1 import notification_utils
from ironic.tests.unit.objects import utils
from oslo_utils import uuidutils
import sqlalchemy as sa

from ironic_plugin.db import api as db
from ironic_plugin.objects import OutfitterTemplate
from tests.functional.ironic_plugin import base
from tests.steps import bios

PATH, UPSTREAM_PATH = base.PATH, base.UPSTREAM_PATH


class EditingTestCase(base.IronicTestCase):
    def change(self, op, path, *value, status=200, route=PATH):
        operation = dict(
            zip(('op', 'path', 'value'), (op, path, *value), strict=False)
        )
        return self.call('patch', f'{route}/CUSTOM_A', [operation], status)

    def shown(self, **options):
        return self.call('get', f'{PATH}/CUSTOM_A', **options).json


class DescriptionTest(EditingTestCase):
    def test_description_is_kept_on_either_route(self):
        for route in (PATH, UPSTREAM_PATH):
            self.create('CUSTOM_A', bios(), path=route, description='Für HPC')
            self.change('add', '/extra/a', 'b', route=route)
            self.assertEqual('Für HPC', self.shown()['description'])
            self.change('replace', '/description', 'New', route=route)
            (listed,) = self.call('get', PATH).json['deploy-templates']
            self.assertEqual('New', listed['description'])
            self.assertNotIn('description', self.shown(version='1.4'))
            for bad in ('x' * 256, 1, '\ud800'):
                self.change('add', '/description', bad, status=400)
            self.change('remove', '/description', route=route)
            self.assertIsNone(self.shown()['description'])
            self.change('add', '/description', 'Last', route=route)
            self.call('delete', f'{route}/CUSTOM_A', status=204)

    def test_description_reaches_the_database_as_ascii(self):
        description = '\N{ROCKET}' * 255
        self.create('CUSTOM_A', bios(), description=description)
        self.assertEqual(description, self.shown()['description'])
        query = 'SELECT description FROM outfitter_template_descriptions'
        with db.transaction() as session:
            self.assertTrue(session.scalar(sa.text(query)).isascii())


class OverlapTest(EditingTestCase):
    def setUp(self):
        super().setUp()
        self.uuid = self.create('CUSTOM_A', bios(a=1)).json['uuid']

    def meanwhile(self, **values):
        """Store another edit between a PATCH's read and its write."""
        other = OutfitterTemplate(self.context, uuid=self.uuid, **values)
        return mock.patch.object(
            notification_utils,
            'emit_start_notification',
            side_effect=lambda *_: other.save(),
        )

    def test_later_of_two_edits_of_one_field_gets_409(self):
        for route, field, theirs, path, ours in (
            (PATH, 'aliases', ['CUSTOM_X'], '/aliases/-', 'CUSTOM_Y'),
            (PATH, 'steps', [bios(a=1), bios(b=1)], '/steps/-', bios(c=1)),
            (UPSTREAM_PATH, 'steps', [bios(d=1)], '/steps/-', bios(c=1)),
            (UPSTREAM_PATH, 'extra', {'a': 1}, '/extra/b', 2),
        ):
            with self.meanwhile(**{field: theirs}):
                self.change('add', path, ours, status=409, route=route)
            self.assertEqual(theirs, self.shown()[field])

    def test_edits_of_different_fields_are_both_kept(self):
        with self.meanwhile(aliases=['CUSTOM_X']):
            both = self.change('add', '/steps/-', bios(b=1)).json
        self.assertEqual(
            (['CUSTOM_X'], [bios(a=1), bios(b=1)]),
            (both['aliases'], both['steps']),
        )


class InUseTest(EditingTestCase):
    def setUp(self):
        super().setUp()
        self.create('CUSTOM_A', bios(a=1), aliases=['CUSTOM_FAST'])

    def add_node(self, *traits, resource_class='gold class'):
        uuid = uuidutils.generate_uuid()
        node = utils.create_test_node(
            self.context, uuid=uuid, resource_class=resource_class
        )
        objects.TraitList.create(self.context, node.id, list(traits))
        return node

    def test_template_is_not_deleted_or_renamed_while_nodes_have_it(self):
        nodes = [
            self.add_node('CUSTOM_A'),
            self.add_node('CUSTOM_A', resource_class=None),
        ]
        self.add_node('CUSTOM_OTHER')
        before = self.shown()
        for route in (PATH, UPSTREAM_PATH):
            for refusal in (
                self.call('delete', f'{route}/{before["uuid"]}', status=409),
                self.change(
                    'replace', '/name', 'CUSTOM_B', status=409, route=route
                ),
            ):
                for message in (
                    '2 nodes have the trait CUSTOM_A',
                    "template disable CUSTOM_A --resource-class 'gold class'",
                    f'node remove trait {nodes[1].uuid} CUSTOM_A',
                ):
                    self.assertIn(message, refusal.text)
        self.assertEqual(before, self.shown())

        for node in nodes:
            self.dbapi.unset_node_traits(node.id)
        self.call('delete', f'{UPSTREAM_PATH}/CUSTOM_A', status=204)

    def test_alias_is_not_lost_while_a_node_has_it(self):
        self.add_node('CUSTOM_FAST')
        for refusal in (
            self.change('remove', '/aliases/0', status=409),
            self.change('remove', '/aliases', status=409),
            self.call('delete', f'{UPSTREAM_PATH}/CUSTOM_A', status=409),
        ):
            self.assertIn('1 node has the trait CUSTOM_FAST', refusal.text)

    def test_shared_alias_is_kept_only_for_nodes_that_it_leads_here(self):
        self.create('CUSTOM_B', bios(a=2), aliases=['CUSTOM_FAST'])
        self.add_node('CUSTOM_FAST', 'CUSTOM_B')
        ours = self.add_node('CUSTOM_FAST', 'CUSTOM_A')
        refusal = self.change('remove', '/aliases/0', status=409)
        self.assertIn('1 node has', refusal.text)
        self.dbapi.unset_node_traits(ours.id)
        self.change('remove', '/aliases/0')

    def test_template_is_renamed_if_its_old_name_becomes_an_alias(self):
        self.add_node('CUSTOM_A', 'CUSTOM_FAST')
        operations = [
            {'op': 'replace', 'path': '/name', 'value': 'CUSTOM_B'},
            {'op': 'add', 'path': '/aliases/-', 'value': 'CUSTOM_A'},
        ]
        self.call('patch', f'{PATH}/CUSTOM_A', operations)
