"""Add the events, the devices, the uses and the hosts of the audit trail."""

from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '1'
down_revision = None

_RECORD = sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')
# SQLite numbers the rows only of a key whose type is exactly INTEGER.
_SERIAL = sa.BigInteger().with_variant(sa.Integer(), 'sqlite')


def upgrade() -> None:
    _create(
        'outfitter_otu_events',
        sa.Column('arrival', _SERIAL, primary_key=True),
        sa.Column('id', sa.String(36), nullable=False),
        sa.Column('device_id', sa.String(36), nullable=False),
        sa.Column('host', sa.String(255), nullable=False),
        sa.Column('received_at', sa.DateTime, nullable=False),
        sa.Column('record', _RECORD, nullable=False),
        sa.UniqueConstraint('id', name='uniq_outfitter_otu_events0id'),
        sqlite_autoincrement=True,
    )
    _index('outfitter_otu_events', 'device_id', 'arrival')
    _create(
        'outfitter_otu_devices',
        sa.Column('id', sa.String(36), primary_key=True),
        sa.Column('drive', sa.String(64), nullable=False),
        sa.Column('host', sa.String(255), nullable=False),
        sa.Column('presence', sa.String(16), nullable=False),
        sa.Column('last_number', sa.BigInteger, nullable=False),
        sa.Column('is_in_order', sa.Boolean, nullable=False),
        sa.Column('derive_from', sa.BigInteger, nullable=False),
        sa.Column('pruned_at', sa.DateTime, nullable=False),
    )
    _index('outfitter_otu_devices', 'drive')
    _index('outfitter_otu_devices', 'host')
    _index('outfitter_otu_devices', 'pruned_at')
    _create(
        'outfitter_otu_uses',
        sa.Column('started_at', sa.DateTime, primary_key=True),
        sa.Column('id', sa.String(36), primary_key=True),
        sa.Column('ended_at', sa.DateTime),
        sa.Column('duration_class', sa.Integer, nullable=False),
        sa.Column('device_id', sa.String(36), nullable=False),
        sa.Column('arrival', sa.BigInteger, nullable=False),
        sa.Column('host', sa.String(255), nullable=False),
        sa.Column('serial', sa.String(255)),
        sa.Column('instance_id', sa.String(255)),
        sa.Column('project_id', sa.String(255)),
        sa.Column('record', _RECORD, nullable=False),
    )
    _index('outfitter_otu_uses', 'device_id', 'arrival')
    for column in ('host', 'serial', 'instance_id', 'project_id'):
        _index('outfitter_otu_uses', column, 'started_at', 'id')
    _index('outfitter_otu_uses', 'duration_class', 'started_at', 'ended_at')
    _create(
        'outfitter_otu_hosts',
        sa.Column('host', sa.String(255), primary_key=True),
        sa.Column('heard_at', sa.DateTime, nullable=False),
        sa.Column('has_ledger', sa.Boolean, nullable=False),
        sa.Column('unsent', sa.BigInteger, nullable=False),
        sa.Column('last_sent', sa.BigInteger, nullable=False),
        sa.Column('damaged', sa.BigInteger, nullable=False),
        sa.Column('lost_before', sa.DateTime),
    )
    trail = _create(
        'outfitter_otu_trail',
        sa.Column('id', sa.Integer, primary_key=True, autoincrement=False),
        sa.Column('writes', sa.BigInteger, nullable=False),
        sa.Column('dropped_before', sa.DateTime),
    )
    if not op.get_bind().execute(trail.select()).first():
        op.bulk_insert(trail, [{'id': 1, 'writes': 0}])


def _create(name: str, *items: Any, **options: Any) -> sa.Table:
    return op.create_table(
        name,
        *items,
        # MySQL commits each CREATE, so a run can be left half done.
        if_not_exists=True,
        mysql_charset='ascii',
        mysql_collate='ascii_bin',
        mysql_engine='InnoDB',
        **options,
    )


def _index(table: str, *columns: str) -> None:
    name = f'{table}_{columns[0]}_idx'
    # Unlike MariaDB, MySQL has no CREATE INDEX IF NOT EXISTS.
    if not sa.inspect(op.get_bind()).has_index(table, name):
        op.create_index(name, table, list(columns))
