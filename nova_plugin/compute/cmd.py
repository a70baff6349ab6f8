"""The ``outfitter-nova-compute`` command."""

# This import chooses Nova's concurrency mode, so it has to be the first.
from nova.cmd import compute  # isort: skip

import importlib
import pkgutil
import sys
from typing import Any

from nova import service

from nova_plugin import upstream
from outfitter import program

MANAGER = 'nova_plugin.compute.manager.ComputeManager'


def register_driver() -> None:
    """Let ``compute_driver = outfitter.LibvirtDriver`` be found.

    Nova looks for drivers under ``nova.virt`` only. Only this command puts
    the driver there. So upstream nova-compute, which would run it without
    Outfitter's manager, cannot start on a host configured for Outfitter.
    """
    driver = importlib.import_module('nova_plugin.compute.driver')
    sys.modules['nova.virt.outfitter'] = driver


def make_manager(*args: Any, **kwargs: Any) -> Any:
    """Import the manager as late as nova-compute does.

    The intervals of its periodic tasks are fixed when its module is imported,
    which therefore has to wait until the configuration has been read.
    """
    upstream.COMPUTE.check()
    register_driver()
    return pkgutil.resolve_name(MANAGER)(*args, **kwargs)


def main() -> None:
    program.run_as('nova-compute')
    service.SERVICE_MANAGERS['nova-compute'] = f'{__name__}.make_manager'
    compute.main()
