"""The version of the side tables, which is separate from Ironic's own."""

import pathlib

from alembic import command
from alembic import config
from alembic import script
from alembic.runtime import migration
import ironic.db.sqlalchemy  # noqa: F401 (configures the engine)
from oslo_db.sqlalchemy import enginefacade
import sqlalchemy as sa

_FOLDER = pathlib.Path(__file__).with_name('migrations')
_OPTIONS = {'version_table': 'outfitter_alembic_version'}


class SchemaError(Exception):
    """The database lacks tables that the plugin needs."""


def version(engine: sa.Engine | None = None) -> str | None:
    """Return the version of the side tables, or None if there are none.

    :param engine: The database, if it is not the configured one.
    """
    with (engine or enginefacade.writer.get_engine()).connect() as connection:
        context = migration.MigrationContext.configure(
            connection, opts=_OPTIONS
        )
        return context.get_current_revision()


def _is_behind(current: str | None) -> bool:
    # An unknown revision is from a later release, which stays compatible.
    scripts = script.ScriptDirectory(str(_FOLDER))
    _, *older = (
        migration_script.revision
        for migration_script in scripts.walk_revisions()
    )
    return current in (None, *older)


def check(engine: sa.Engine | None = None) -> None:
    if _is_behind(current := version(engine)):
        raise SchemaError(
            f"Outfitter's tables in Ironic's database are behind (at version "
            f'{current or "none"}). Run "outfitter-ironic-dbsync upgrade".'
        )


def upgrade(engine: sa.Engine | None = None) -> None:
    if not _is_behind(version(engine)):
        return
    with (engine or enginefacade.writer.get_engine()).begin() as connection:
        if not sa.inspect(connection).has_table('deploy_templates'):
            raise SchemaError(
                'Ironic\'s tables are missing. Run "ironic-dbsync upgrade".'
            )
        settings = config.Config(
            attributes={'connection': connection, **_OPTIONS}
        )
        settings.set_main_option(
            'script_location', str(_FOLDER).replace('%', '%%')
        )
        command.upgrade(settings, 'head')
