"""The vendor interface ``outfitter``, which no node uses.

Ironic has no entry point for planning a deploy, but its conductor constructs
every enabled interface as it starts.
"""

import multiprocessing
import os
import signal

from ironic.drivers.modules import noop
from oslo_log import log as logging

from ironic_plugin.db import schema
from outfitter import upstream as contract

LOG = logging.getLogger(__name__)


class HookInstaller(noop.NoVendor):
    def __init__(self) -> None:
        super().__init__()
        try:
            # Ironic also imports the interfaces that are not enabled, and the
            # hook's module refuses a release that it does not know.
            from ironic_plugin.conductor import hook

            hook.install()
        except (contract.UnsupportedService, schema.SchemaError) as exc:
            LOG.critical('The conductor cannot start. %s', exc)
            _end_service()
            raise


def _end_service() -> None:
    """End the master process too, which would start workers for ever."""
    master = multiprocessing.parent_process()
    if master and master.pid:
        # On this signal it exits at once, and with a status of failure.
        os.kill(master.pid, signal.SIGINT)
