"""The side tables as commit 65c0b3c wrote them.

That commit's API and conductor ran in one process on SQLite. They stored two
templates, and three nodes' deploys: one succeeded, one failed, and one was
left waiting. ``side_tables.sql`` is SQLite's dump of Outfitter's tables.
``stopped_deploy.sql`` is the row of a fourth node, with Redfish RAID, that was
undeployed while it waited to run the specification's RAID step.
"""

import json
import pathlib
import types
import unittest
from unittest import mock

import sqlalchemy as sa
from sqlalchemy import orm

from ironic_plugin import objects
from ironic_plugin.conductor import deploy_record
from ironic_plugin.db import api as db
from ironic_plugin.db import schema
from tests.steps import bios

RELEASED = pathlib.Path(__file__).parents[1] / 'released'
SAMPLES = (RELEASED / 'side_tables.sql', RELEASED / 'stopped_deploy.sql')
DATA = 'ironic_object.data'


class ReleasedTest(unittest.TestCase):
    def setUp(self):
        self.engine = sa.create_engine('sqlite://')
        self.addCleanup(self.engine.dispose)
        with self.engine.connect() as connection:
            connection.connection.executescript(
                'CREATE TABLE deploy_templates (id INTEGER PRIMARY KEY);'
                + ''.join(sample.read_text() for sample in SAMPLES)
            )
        begin = orm.sessionmaker(self.engine).begin
        for name in ('_session_for_read', '_session_for_write'):
            self.enterContext(mock.patch.object(db.ironic_db, name, begin))

    def test_migration_keeps_every_row_and_adds_the_new_tables(self):
        before = list(map(db.get_deploy, (1, 2, 3)))
        self.assertRaises(schema.SchemaError, schema.check, self.engine)

        schema.upgrade(self.engine)

        schema.check(self.engine)
        self.assertEqual(before, list(map(db.get_deploy, (1, 2, 3))))
        self.assertEqual(
            {1: ['CUSTOM_QUIET', 'HW_CPU_X86_VMX'], 2: []},
            db.aliases_of([1, 2]),
        )
        db.replace_description(2, 'Locks the setup menu')
        self.assertEqual(
            {2: 'Locks the setup menu'}, db.descriptions_of([1, 2])
        )
        self.assertIsNone(db.get_bios_changes(1))

    def shown(self, node_id):
        node = types.SimpleNamespace(id=node_id)
        return deploy_record.latest(
            types.SimpleNamespace(context=None, node=node)
        )

    def test_migration_turns_sentences_into_codes(self):
        # A conductor that is not yet upgraded writes rows in this form.
        before = self.shown(4)

        schema.upgrade(self.engine)

        stored = db.get_deploy(4)[DATA]
        self.assertEqual(('failed', None), (stored['result'], stored['error']))
        self.assertEqual(
            [(None, None), (None, 'deletion_added'), (None, 'translated')],
            [
                (step['note'], step.get('note_code'))
                for step in stored['steps']
            ],
        )
        self.assertNotIn('Translated', json.dumps(stored))
        self.assertEqual('It was stopped.', before['error'])
        self.assertIn('at priority 10', before['steps'][2]['note'])
        before['steps'][1]['note'] = (
            'Added, because Redfish RAID ignores delete_existing.'
        )
        self.assertEqual(before, self.shown(4))

    def test_deploys_are_read_whole(self):
        succeeded, failed, running = (
            objects.OutfitterDeploy.load(None, node) for node in (1, 2, 3)
        )
        self.assertEqual(
            ('succeeded', ['CUSTOM_QUIET'], False),
            (succeeded.result, succeeded.traits, succeeded.adopted),
        )
        self.assertEqual(('failed', 0), (failed.result, failed.step_index))
        self.assertIn('is too short', failed.error)
        self.assertEqual(
            [bios(120, SetupPassword='hunter2'), bios(BootMode='Uefi')],
            running.templates[0]['steps'],
        )

    def test_unknown_keys_are_kept_when_a_deploy_is_written_back(self):
        record = db.get_deploy(3)
        record['later'] = record[DATA]['later'] = [1]
        db.put_deploy(3, record)

        objects.OutfitterDeploy.load(None, 3).save()

        written = db.get_deploy(3)
        self.assertEqual([1], written['later'])
        self.assertEqual(written[DATA], written[DATA] | record[DATA])
