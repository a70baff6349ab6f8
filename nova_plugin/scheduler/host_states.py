"""Copies of a host's state, as it would be in other circumstances."""

from collections.abc import Iterable
import copy
from typing import Any

from nova import objects
from nova.pci import stats

#: An allocation request that ties a filter to no particular device.
ANY_CANDIDATE: dict[str, Any] = {'allocations': {}, 'mappings': None}


def unbound(host: Any) -> Any:
    """Return the host as it is, whether Placement offers it or not."""
    state = copy.copy(host)
    state.allocation_candidates = [ANY_CANDIDATE]
    state.limits = {}
    return state


def emptied(host: Any) -> Any:
    """Return the host with no servers on it, but for their PCI devices."""
    state = unbound(host)
    state.instances = {}
    state.num_instances = state.num_io_ops = 0
    state.vcpus_used = state.disk_mb_used = 0
    state.free_ram_mb = host.total_usable_ram_mb
    state.free_disk_mb = host.total_usable_disk_gb * 1024
    if host.numa_topology:
        cells = [
            _changed(
                cell,
                cpu_usage=0,
                memory_usage=0,
                pinned_cpus=set(),
                mempages=[_changed(pages, used=0) for pages in cell.mempages],
            )
            for cell in host.numa_topology.cells
        ]
        state.numa_topology = _changed(host.numa_topology, cells=cells)
    return state


def _changed(original: Any, **fields: Any) -> Any:
    # A deep copy of each host would take longer than the filters do.
    changed = copy.copy(original)
    for name, value in fields.items():
        setattr(changed, name, value)
    return changed


def with_devices(host: Any, devices: Iterable[Any]) -> Any:
    """Return the host with these PCI devices free, and no others."""
    state = unbound(host)
    pools = [
        objects.PciDevicePool(
            vendor_id=device.vendor_id,
            product_id=device.product_id,
            numa_node=device.numa_node,
            count=1,
            tags={
                'dev_type': device.dev_type,
                'live_migratable': device.extra_info.get('live_migratable'),
            },
        )
        for device in devices
    ]
    state.pci_stats = stats.PciDeviceStats(state.numa_topology, pools)
    return state
