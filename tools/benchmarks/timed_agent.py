"""Runs the agent, and notes the seconds of each call into the extension.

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
_STOCK = 'neutron.agent.l2.extensions.metadata.metadata_path'
_OURS = 'neutron_ovs_ext.extension:DistributedMetadataExtension'
_TIMED = (
    f'{_STOCK}:MetadataPathAgentExtension.handle_port',
    f'{_OURS}.handle_port',
    # What ours does in other threads counts too.
    f'{_OURS}._cache_changed',
    'neutron_ovs_ext.reconciler:Reconciler._check',
    'neutron_ovs_ext.reconciler:Reconciler._work_once',
)


def _timed(method: Callable[..., Any], notes: TextIO) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        began = time.perf_counter()
        try:
            return method(*args, **kwargs)
        finally:
            notes.write(f'{method.__name__} {time.perf_counter() - began}\n')

    return call


def main() -> None:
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
            setattr(cls, method, _timed(getattr(cls, method), notes))
        initialize(*args)

    manager.initialize = time_and_initialize
    with open(path, 'a', buffering=1) as notes:
        agent_main()


if __name__ == '__main__':
    main()
