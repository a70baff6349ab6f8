"""What differs between the releases of Neutron."""

from collections.abc import Callable

from neutron.conf.agent.metadata import config as metadata_config
from neutron_lib.callbacks import events
from neutron_lib.callbacks import registry
from neutron_lib.callbacks import resources
from oslo_config import cfg

_HAPROXY_TIMEOUTS = {
    'timeout_connect': 30,
    'timeout_client': 32,
    'timeout_server': 32,
    'timeout_http_request': 30,
    'timeout_http_keep_alive': 30,
}


def haproxy_timeout_options() -> list[cfg.Opt]:
    """Return the options of ``[metadata_haproxy]``.

    Neutron has them only since 2026.2. Earlier releases get the same names
    and defaults from here.
    """
    own = [
        cfg.IntOpt(name, default=seconds, min=1)
        for name, seconds in _HAPROXY_TIMEOUTS.items()
    ]
    return getattr(metadata_config, 'METADATA_HAPROXY_OPTS', own)


def on_switch_restart(callback: Callable[..., None]) -> None:
    """Have a function called when the agent finds that OVS has restarted.

    The agent calls an extension's ``handle_switch_restart`` only since 2026.2.
    Every release sends this event at the same point.
    """
    registry.subscribe(callback, resources.AGENT, events.OVS_RESTARTED)
