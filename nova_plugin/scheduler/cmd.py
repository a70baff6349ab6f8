"""The ``outfitter-nova-scheduler`` command."""

# This import chooses Nova's concurrency mode, so it has to be the first.
from nova.cmd import scheduler  # isort: skip

import pkgutil
from typing import Any

from nova import service

from nova_plugin import upstream
from outfitter import program

MANAGER = 'nova_plugin.scheduler.manager.SchedulerManager'


def make_manager(*args: Any, **kwargs: Any) -> Any:
    """Import the manager after the configuration is read, as Nova does."""
    upstream.SCHEDULER.check()
    return pkgutil.resolve_name(MANAGER)(*args, **kwargs)


def main() -> None:
    program.run_as('nova-scheduler')
    service.SERVICE_MANAGERS['nova-scheduler'] = f'{__name__}.make_manager'
    scheduler.main()
