"""Add the aliases of templates, and each node's latest deploy."""

from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '1'
down_revision = None


def _owner(name: str, target: str) -> sa.Column[int]:
    # Stock deletes the owner, and knows nothing of this row.
    key = sa.ForeignKey(target, ondelete='CASCADE')
    return sa.Column(
        name, sa.Integer, key, primary_key=True, autoincrement=False
    )


def upgrade() -> None:
    # MySQL commits each table alone, so an interrupted run leaves the first.
    options: dict[str, Any] = {
        'if_not_exists': True,
        'mysql_charset': 'utf8mb4',
        'mysql_engine': 'InnoDB',
    }
    op.create_table(
        'outfitter_template_aliases',
        _owner('deploy_template_id', 'deploy_templates.id'),
        sa.Column('alias', sa.String(255), primary_key=True),
        **options,
    )
    op.create_table(
        'outfitter_deploys',
        _owner('node_id', 'nodes.id'),
        sa.Column(
            'record',
            sa.Text().with_variant(mysql.LONGTEXT(), 'mysql', 'mariadb'),
            nullable=False,
        ),
        **options,
    )
