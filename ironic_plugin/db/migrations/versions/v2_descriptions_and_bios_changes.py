"""Add descriptions and BIOS changes, and turn stored sentences into codes."""

import json
import re
from typing import Any

from alembic import op
import sqlalchemy as sa

from ironic_plugin.db.migrations import tables

revision = '2'
down_revision = '1'

_DEPLOYS = sa.table(
    'outfitter_deploys', sa.column('node_id'), sa.column('record')
)
# The sentences that version 1 stored. Codes are spelled out here, so that the
# migration does not change with the rest of the plugin.
_STOPPED = 'It was stopped.'
_DELETION_ADDED = 'Added for delete_configuration.'
_TRANSLATED = re.compile(
    r'Translated from raid\.create_configuration at priority (\d+), '
    r'to run before the image is written\.'
)


def upgrade() -> None:
    tables.create(
        'outfitter_template_descriptions',
        tables.owner('deploy_template_id', 'deploy_templates.id'),
        # A JSON string, in ASCII.
        sa.Column('description', sa.Text, nullable=False),
    )
    tables.create(
        'outfitter_bios_changes',
        tables.owner('node_id', 'nodes.id'),
        tables.json_record(),
    )
    connection = op.get_bind()
    for node_id in connection.scalars(sa.select(_DEPLOYS.c.node_id)).all():
        _upgrade_deploy(connection, node_id)


def _upgrade_deploy(connection: sa.Connection, node_id: int) -> None:
    # Conductors are still running, so the row is locked while it is changed.
    is_row = _DEPLOYS.c.node_id == node_id
    stored = connection.scalar(
        sa.select(_DEPLOYS.c.record).where(is_row).with_for_update()
    )
    if stored is None:
        return
    record = json.loads(stored)
    deploy = record['ironic_object.data']
    if deploy['error'] == _STOPPED:
        # The result "failed" without an error now means this.
        deploy['error'] = None
    for step in deploy['steps']:
        step.update(_coded_note(step['note'] or ''))
    if (upgraded := json.dumps(record)) != stored:
        connection.execute(
            sa.update(_DEPLOYS).where(is_row).values(record=upgraded)
        )


def _coded_note(sentence: str) -> dict[str, Any]:
    if sentence == _DELETION_ADDED:
        return {'note': None, 'note_code': 'deletion_added'}
    if match := _TRANSLATED.fullmatch(sentence):
        return {
            'note': None,
            'note_code': 'translated',
            'written_priority': int(match[1]),
        }
    return {}
