"""What differs between the releases of Neutron."""

from collections.abc import Callable

from neutron_lib.callbacks import events
from neutron_lib.callbacks import registry
from neutron_lib.callbacks import resources


def on_switch_restart(callback: Callable[..., None]) -> None:
    """Have a function called when the agent finds that OVS has restarted.

    The agent calls an extension's ``handle_switch_restart`` only since 2026.2.
    Every release sends this event at the same point.
    """
    registry.subscribe(callback, resources.AGENT, events.OVS_RESTARTED)
