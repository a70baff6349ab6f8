"""The vendor interface ``outfitter``, which no node uses.

Ironic has no entry point for planning a deploy, but its conductor constructs
every enabled interface as it starts.
"""

import multiprocessing
import os
import signal

from ironic.drivers.modules import noop
from oslo_log import log as logging

from ironic_plugin import mounting
from ironic_plugin import upstream
from ironic_plugin.db import schema
from outfitter.upstream import UnsupportedService

LOG = logging.getLogger(__name__)


class HookInstaller(noop.NoVendor):
    def __init__(self) -> None:
        super().__init__()
        try:
            upstream.CONDUCTOR.check()
            # Ironic also imports the interfaces that are not enabled, and the
            # hook can be imported only with a supported release of Ironic.
            from ironic_plugin.conductor import hook

            hook.install()
            mounting.cover_embedded_api()
        except (UnsupportedService, schema.SchemaError) as exc:
            LOG.critical('The conductor cannot start. %s', exc)
            _end_service()
            raise


def _end_service() -> None:
    """Stop the master process, which would restart this worker for ever.

    A conductor that has no master, as in 2025.1, exits on the error itself.
    """
    master = multiprocessing.parent_process()
    if master and master.pid:
        # On this signal it exits at once, and with a status of failure.
        os.kill(master.pid, signal.SIGINT)
