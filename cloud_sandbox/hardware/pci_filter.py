"""A scheduler filter that keeps real guests off the simulated host."""

from typing import Any

from nova.scheduler import filters

from cloud_sandbox import catalog


class SimulatedHostFilter(filters.BaseHostFilter):
    """Give the simulated host only the servers that ask for a PCI device."""

    run_filter_once_per_request = True

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        wants_device = spec_obj.pci_requests and spec_obj.pci_requests.requests
        return host_state.host != catalog.PCI_HOST or bool(wants_device)
