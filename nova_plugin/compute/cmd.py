"""The ``outfitter-nova-compute`` command."""

# This import chooses Nova's concurrency mode, so it has to be the first.
from nova.cmd import compute  # isort: skip

import importlib
import sys

from nova import service

from nova_plugin import upstream
from outfitter import upstream as contract

MANAGER = 'nova_plugin.compute.manager.ComputeManager'


def register_driver() -> None:
    """Let ``compute_driver = outfitter.LibvirtDriver`` be found.

    Nova looks for drivers under ``nova.virt`` only. So plain nova-compute,
    which would run without the manager's protection, cannot start on a host
    that is configured for Outfitter.
    """
    driver = importlib.import_module('nova_plugin.compute.driver')
    sys.modules['nova.virt.outfitter'] = driver


def main() -> None:
    try:
        upstream.COMPUTE.check()
    except contract.UnsupportedService as exc:
        sys.exit(str(exc))
    register_driver()
    service.SERVICE_MANAGERS['nova-compute'] = MANAGER
    compute.main()
