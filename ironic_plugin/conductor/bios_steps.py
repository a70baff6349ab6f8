"""Watches for the BIOS settings that clean and service steps set.

The operator chose those values, so no later deploy puts an older one back.
"""

from collections.abc import Callable
from typing import Any

from ironic.drivers import base

from ironic_plugin.conductor import bios_changes
from ironic_plugin.plan.steps import Step

_upstream_clean = base.BIOSInterface.execute_clean_step
_upstream_service = base.BIOSInterface.execute_service_step


def install() -> None:
    base.BIOSInterface.execute_clean_step = execute_clean_step
    base.BIOSInterface.execute_service_step = execute_service_step


def execute_clean_step(interface: Any, task: Any, step: Step) -> Any:
    return _execute(_upstream_clean, interface, task, step)


def execute_service_step(interface: Any, task: Any, step: Step) -> Any:
    return _execute(_upstream_service, interface, task, step)


def _execute(
    upstream: Callable[..., Any], interface: Any, task: Any, step: Step
) -> Any:
    state = task.node.provision_state
    result = upstream(interface, task, step)
    # A step that waits for a reboot runs again. If Redfish then finds a value
    # not applied, it fails the node and returns as if it had succeeded.
    if result is None and task.node.provision_state == state:
        bios_changes.forget(task, step)
    return result
