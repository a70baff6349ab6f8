"""The ``outfitter-ironic-dbsync`` command."""

import logging
import sys
from typing import Any

from oslo_config import cfg
from oslo_db import exception as db_exception

from ironic_plugin import compat


def _add_commands(commands: Any) -> None:
    commands.required = True
    commands.add_parser(
        'upgrade', help="Create or upgrade Outfitter's tables."
    )
    commands.add_parser('version', help='Print their version, or "none".')


def main() -> None:
    # This has to come before any other import of Ironic.
    compat.choose_concurrency()
    from ironic.common import service

    from ironic_plugin.db import schema

    cfg.CONF.register_cli_opt(
        cfg.SubCommandOpt('command', handler=_add_commands)
    )
    try:
        service.prepare_command(sys.argv)
        if cfg.CONF.command.name == 'upgrade':
            schema.upgrade()
        else:
            # Alembic's log would come before the answer, in the same stream.
            logging.getLogger('alembic').setLevel(logging.WARNING)
            print(schema.version() or 'none')
    except (
        cfg.Error,
        db_exception.CantStartEngineError,
        db_exception.DBError,
        schema.SchemaError,
    ) as exc:
        sys.exit(str(exc))
