"""The ``outfitter-ironic-dbsync`` command."""

# This import chooses Ironic's service backend, so it has to be the first.
import ironic.command  # noqa: F401  # isort: skip

import logging
import sys
from typing import Any

from ironic.common import service
from oslo_config import cfg
from oslo_db import exception as db_exception

from ironic_plugin.db import schema


def _add_commands(commands: Any) -> None:
    commands.required = True
    commands.add_parser(
        'upgrade', help="Create or upgrade Outfitter's tables."
    )
    commands.add_parser('version', help='Print their version, or "none".')


def main() -> None:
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
