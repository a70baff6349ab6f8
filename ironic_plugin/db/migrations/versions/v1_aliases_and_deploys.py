"""Add the aliases of templates, and each node's latest deploy."""

import sqlalchemy as sa

from ironic_plugin.db.migrations import tables

revision = '1'
down_revision = None


def upgrade() -> None:
    tables.create(
        'outfitter_template_aliases',
        tables.owner('deploy_template_id', 'deploy_templates.id'),
        sa.Column('alias', sa.String(255), primary_key=True),
    )
    tables.create(
        'outfitter_deploys',
        tables.owner('node_id', 'nodes.id'),
        tables.json_record(),
    )
