"""The audit trail's tables, in their latest version.

Everything is stored in ASCII, so the character set and the collation of Nova's
database and of its connection do not matter.
"""

import enum
import hashlib
from typing import Any
from urllib import parse

import sqlalchemy as sa

_KEY_LENGTH = 255


class Key(sa.TypeDecorator[str]):
    """Any text, in a form that fits an index and ignores letter case."""

    impl = sa.String(_KEY_LENGTH)
    cache_ok = True

    def process_bind_param(self, value: str | None, _: Any) -> str | None:
        if value is None:
            return None
        key = parse.quote(value.lower(), safe=':')
        if len(key) > _KEY_LENGTH:
            return hashlib.sha256(key.encode()).hexdigest()
        return key


class Presence(enum.StrEnum):
    """What a host last said of the device of a record."""

    PRESENT = 'present'
    ABSENT = 'absent'
    #: The host no longer has the ledger that had the record.
    FORGOTTEN = 'forgotten'


METADATA = sa.MetaData()

#: Its one row is the lock that every writer of events and uses takes first.
trail = sa.Table(
    'outfitter_otu_trail',
    METADATA,
    sa.Column('id', sa.Integer, primary_key=True),
    sa.Column('writes', sa.BigInteger, nullable=False),
    sa.Column('dropped_before', sa.DateTime),
)

#: What the hosts sent. The next two tables are derived from this one.
events = sa.Table(
    'outfitter_otu_events',
    METADATA,
    sa.Column('arrival', sa.BigInteger, primary_key=True),
    sa.Column('id', sa.String(36), nullable=False),
    sa.Column('device_id', sa.String(36), nullable=False),
    sa.Column('host', sa.String(255), nullable=False),
    sa.Column('received_at', sa.DateTime, nullable=False),
    sa.Column('record', sa.Text, nullable=False),
)

devices = sa.Table(
    'outfitter_otu_devices',
    METADATA,
    sa.Column('id', sa.String(36), primary_key=True),
    # This is the same for all of the records that have one model and serial.
    sa.Column('drive', sa.String(64), nullable=False),
    sa.Column('host', sa.String(255), nullable=False),
    sa.Column('presence', sa.String(16), nullable=False),
    sa.Column('last_number', sa.BigInteger, nullable=False),
    sa.Column('is_in_order', sa.Boolean, nullable=False),
    # The arrival of the first event that a new event can have a bearing on.
    sa.Column('derive_from', sa.BigInteger, nullable=False),
    sa.Column('pruned_at', sa.DateTime, nullable=False),
)

uses = sa.Table(
    'outfitter_otu_uses',
    METADATA,
    sa.Column('started_at', sa.DateTime, primary_key=True),
    sa.Column('id', sa.String(36), primary_key=True),
    sa.Column('ended_at', sa.DateTime),
    sa.Column('duration_class', sa.Integer, nullable=False),
    sa.Column('device_id', sa.String(36), nullable=False),
    sa.Column('arrival', sa.BigInteger, nullable=False),
    sa.Column('host', Key, nullable=False),
    sa.Column('serial', Key),
    sa.Column('instance_id', Key),
    sa.Column('project_id', Key),
    sa.Column('record', sa.Text, nullable=False),
)

#: What each host said when it was last heard from.
hosts = sa.Table(
    'outfitter_otu_hosts',
    METADATA,
    sa.Column('host', sa.String(255), primary_key=True),
    sa.Column('heard_at', sa.DateTime, nullable=False),
    sa.Column('has_ledger', sa.Boolean, nullable=False),
    sa.Column('unsent', sa.BigInteger, nullable=False),
    sa.Column('last_sent', sa.BigInteger, nullable=False),
    sa.Column('damaged', sa.BigInteger, nullable=False),
    sa.Column('lost_before', sa.DateTime),
)

# Nova's own tables, which are only read.
host_mappings = sa.table('host_mappings', sa.column('host'))
instance_mappings = sa.table(
    'instance_mappings', sa.column('instance_uuid'), sa.column('project_id')
)
