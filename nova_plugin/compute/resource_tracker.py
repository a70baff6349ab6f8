"""The resource tracker, with every PCI claim guarded."""

from typing import Any

from nova.compute import resource_tracker

from nova_plugin.one_time_use import guard
from nova_plugin.one_time_use import placement


class ResourceTracker(resource_tracker.ResourceTracker):
    pci_tracker: Any

    def _setup_pci_tracker(
        self, context: Any, compute_node: Any, resources: Any
    ) -> None:
        super()._setup_pci_tracker(context, compute_node, resources)
        if not isinstance(self.pci_tracker, guard.GuardedPciTracker):
            self.pci_tracker = guard.GuardedPciTracker(
                self.pci_tracker, placement.Placement(self.reportclient)
            )
