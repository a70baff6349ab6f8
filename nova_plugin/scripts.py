"""The console scripts, which check Nova's version before they import it."""

import logging
import sys
import warnings

from nova_plugin import upstream


def compute() -> None:
    upstream.COMPUTE.launch('nova_plugin.compute.cmd:main', 'nova-compute')


def dbsync() -> None:
    upstream.DBSYNC.launch(
        'nova_plugin.one_time_use.audit.cmd:main', 'nova-api'
    )


def device_cleaner() -> None:
    upstream.CLEANER.launch(
        'nova_plugin.one_time_use.cleaning.cmd:main', 'nova-compute'
    )


def flavor_lint() -> int:
    # What Nova and its libraries have to say would hide the findings.
    # Before 2026.1 it starts eventlet, which even logs an error.
    logging.disable(logging.ERROR)
    if not sys.warnoptions:
        warnings.simplefilter('ignore')
    status: int = upstream.FLAVOR_LINT.launch(
        'nova_plugin.extra_specs.lint:main', 'nova-api'
    )
    return status


def metadefs() -> None:
    upstream.IMAGE_PROPERTIES.launch(
        'nova_plugin.extra_specs.metadefs:main', 'nova-api'
    )


def scheduler() -> None:
    upstream.SCHEDULER.launch(
        'nova_plugin.scheduler.cmd:main', 'nova-scheduler'
    )
