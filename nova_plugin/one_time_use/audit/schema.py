"""The version of the audit trail's tables, which is separate from Nova's."""

import functools
import pathlib

from alembic import command
from alembic import config
from alembic import script
import sqlalchemy as sa

from nova_plugin.one_time_use.audit import tables

_FOLDER = pathlib.Path(__file__).with_name('migrations')
# Ironic's side tables have another, in case two services share a database.
_VERSIONS = sa.table(
    'outfitter_nova_alembic_version', sa.column('version_num')
)


class SchemaError(Exception):
    """The database lacks tables that the audit trail needs."""


def version(engine: sa.Engine) -> str | None:
    """Return the version of the tables, or None if there are none."""
    with engine.connect() as connection:
        if not sa.inspect(connection).has_table(_VERSIONS.name):
            return None
        found: str | None = connection.scalar(_VERSIONS.select())
        return found


@functools.cache
def _older_versions() -> list[str | None]:
    # An unknown version is from a later release, which stays compatible.
    _, *older = script.ScriptDirectory(str(_FOLDER)).walk_revisions()
    return [None, *(migration.revision for migration in older)]


def check(engine: sa.Engine) -> None:
    if (current := version(engine)) in _older_versions():
        raise SchemaError(
            f"The tables of the audit trail in Nova's API database are "
            f'{"out of date" if current else "missing"}. Run '
            f'"outfitter-nova-dbsync upgrade".'
        )


def is_api_database(engine: sa.Engine) -> bool:
    return sa.inspect(engine).has_table(tables.host_mappings.name)


def upgrade(engine: sa.Engine) -> None:
    if version(engine) not in _older_versions():
        return
    if not is_api_database(engine):
        raise SchemaError(
            "[api_database] connection leads to no table of Nova's API. Run "
            '"nova-manage api_db sync" first.'
        )
    with engine.begin() as connection:
        settings = config.Config(
            attributes={
                'connection': connection,
                'version_table': _VERSIONS.name,
            }
        )
        settings.set_main_option(
            'script_location', str(_FOLDER).replace('%', '%%')
        )
        command.upgrade(settings, 'head')
