"""Runs the agent, and records the duration of each call into the extension.

Usage: python -m benchmarks.timed_agent FILE SCRIPT [ITS ARGUMENTS]
"""

from collections.abc import Callable
import functools
from importlib import metadata
import pkgutil
import sys
import time
from typing import Any, TextIO

_MANAGER = 'neutron.agent.agent_extensions_manager:AgentExtensionsManager'
_METADATA_PATH = 'neutron.agent.l2.extensions.metadata.metadata_path'
_DISTRIBUTED = 'neutron_ovs_ext.extension:DistributedMetadataExtension'
_TIMED = (
    f'{_METADATA_PATH}:MetadataPathAgentExtension.handle_port',
    f'{_DISTRIBUTED}.handle_port',
    # The work of distributed_metadata in other threads counts too.
    f'{_DISTRIBUTED}._cache_changed',
    'neutron_ovs_ext.agent.reconciler:Reconciler.check',
    'neutron_ovs_ext.agent.reconciler:Reconciler.fetch_wanted',
    'neutron_ovs_ext.agent.reconciler:Reconciler.reconcile_pending',
)


def _timed(method: Callable[..., Any], timings: TextIO) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        began = time.perf_counter()
        try:
            return method(*args, **kwargs)
        finally:
            timings.write(f'{method.__name__} {time.perf_counter() - began}\n')

    return call


def main(started: Callable[[Any], None] = lambda manager: None) -> None:
    """:param started: is called with the agent's manager of extensions"""
    path = sys.argv[1]
    del sys.argv[:2]
    (script,) = metadata.entry_points(
        group='console_scripts', name=sys.argv[0]
    )
    # The script chooses Neutron's concurrency mode, so it is imported first.
    agent_main = script.load()
    manager = pkgutil.resolve_name(_MANAGER)
    initialize = manager.initialize

    # Any earlier import of the extensions would break os-ken's start-up.
    def time_and_initialize(*args: Any) -> None:
        for name in _TIMED:
            owner, method = name.rsplit('.', 1)
            cls = pkgutil.resolve_name(owner)
            setattr(cls, method, _timed(getattr(cls, method), timings))
        initialize(*args)
        started(args[0])

    manager.initialize = time_and_initialize
    with open(path, 'a', buffering=1) as timings:
        agent_main()


if __name__ == '__main__':
    main()
