"""The ``outfitter-nova-dbsync`` command."""

import sys
from typing import Any

from nova import config
import nova.conf
from nova.db.api import api as api_db
from oslo_config import cfg
from oslo_db import exception as db_exception
import sqlalchemy as sa

from nova_plugin import upstream
from nova_plugin.one_time_use.audit import schema

CONF = nova.conf.CONF


def _add_commands(commands: Any) -> None:
    commands.required = True
    commands.add_parser(
        'upgrade', help='Create or upgrade the tables of the audit trail.'
    )
    commands.add_parser('version', help='Print their version, or "none".')


def main() -> None:
    CONF.register_cli_opt(cfg.SubCommandOpt('command', handler=_add_commands))
    try:
        config.parse_args(sys.argv, init_rpc=False)
        upstream.DBSYNC.check()
        if not CONF.api_database.connection:
            sys.exit(
                '[api_database] connection is not set. Give the configuration '
                "of Nova's API with --config-file."
            )
        if CONF.command.name == 'upgrade':
            schema.upgrade(api_db.get_engine())
        else:
            print(schema.version(api_db.get_engine()) or 'none')
    except sa.exc.ArgumentError:
        # The text of an error in the URL could have its password.
        sys.exit('[api_database] connection is not a database URL.')
    except (
        cfg.Error,
        db_exception.DBError,
        sa.exc.DBAPIError,
        schema.SchemaError,
    ) as exc:
        sys.exit(str(exc))
