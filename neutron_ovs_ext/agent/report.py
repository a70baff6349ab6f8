"""What the extension adds to the agent's reports to the Neutron server."""

from collections.abc import Callable
from typing import Any

from neutron.plugins.ml2.drivers.agent import capabilities
from neutron_lib import constants

from outfitter import parts


class Report:
    def __init__(self) -> None:
        self._state: dict[str, Any] | None = None
        # The agent makes its report only after it has started its extensions.
        capabilities.register(self._agent_started, constants.AGENT_TYPE_OVS)

    def watch_proxy(self, check: Callable[[], None]) -> None:
        """Run a check that raises if the proxy cannot be kept running."""
        is_alive = False
        try:
            check()
            is_alive = True
        finally:
            self._add(parts.AGENT_PROXY_KEY, is_alive)

    def _agent_started(
        self, resource: str, event: str, agent: Any, payload: Any = None
    ) -> None:
        # No check of the proxy writes to the report before this has.
        state = agent.agent_state
        _replace(state, parts.AGENT_VERSION_KEY, parts.VERSION)
        self._state = state

    def _add(self, key: str, value: bool) -> None:
        if self._state and self._state['configurations'].get(key) != value:
            _replace(self._state, key, value)


def _replace(state: dict[str, Any], key: str, value: object) -> None:
    # A new dictionary, as another thread may be sending the present one.
    state['configurations'] = state['configurations'] | {key: value}
