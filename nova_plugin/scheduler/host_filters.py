"""The scheduler's host filters, and the checks that come after scheduling.

A boot also fails if the chosen host has no mapping, or refuses its claim.
Those checks are run as filters too, after the ones that are enabled.
"""

from collections.abc import Collection, Iterable
import functools
from typing import Any

from nova import exception
from nova import objects
from nova.scheduler import filters
from nova.scheduler.filters import numa_topology_filter
from nova.scheduler.filters import pci_passthrough_filter
from nova.virt import hardware

from nova_plugin.extra_specs import causes
from nova_plugin.extra_specs import combinations

NUMA = numa_topology_filter.NUMATopologyFilter
PCI = pci_passthrough_filter.PciPassthroughFilter


class Crashed(Exception):
    """A filter has raised an error, which fails a real request too."""

    def __init__(self, name: str, error: Exception) -> None:
        super().__init__(f'{name} fails with {error!r}.')
        self.name = name


class HostMapping(filters.BaseHostFilter):
    """The conductor cannot build on a host that is in no cell."""

    run_filter_once_per_request = True

    def __init__(self, context: Any) -> None:
        self._context = context

    @functools.cached_property
    def _mapped(self) -> set[str]:
        mappings = objects.HostMappingList.get_all(self._context)
        return {mapping.host for mapping in mappings}

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        return host_state.host in self._mapped


class CpuTopology(filters.BaseHostFilter):
    """A hypervisor cannot build a server whose vCPUs exceed their limits."""

    run_filter_once_per_request = True

    def __init__(self, spec: Any) -> None:
        self.problem = None
        try:
            combinations.check_cpu_topology(spec.flavor, spec.image)
        except exception.NovaException as exc:
            self.problem = causes.sentence(exc)

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        return not self.problem or host_state.hypervisor_type == 'ironic'


class NumaClaim(filters.BaseHostFilter):
    """What a host checks of NUMA nodes, if the scheduler has set no limits."""

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        if not (host_state.numa_topology and spec_obj.numa_topology):
            return True
        return bool(
            hardware.numa_fit_instance_to_host(
                host_state.numa_topology,
                spec_obj.numa_topology.obj_clone(),
                provider_mapping=None,
                pci_requests=spec_obj.pci_requests.requests,
                pci_stats=host_state.pci_stats,
            )
        )


class HostFilters:
    """The filters for one request."""

    def __init__(
        self, context: Any, enabled: Iterable[Any], spec: Any
    ) -> None:
        self.enabled = list(enabled)
        self.enabled_names = list(map(name_of, self.enabled))
        #: The checks of a host's claim, for which no filter is enabled.
        self.claims: list[Any] = []
        if spec.pci_requests.requests and not self.is_enabled(PCI):
            self.claims.append(PCI())
        if spec.numa_topology and not self.is_enabled(NUMA):
            self.claims.append(NumaClaim())
        self.all = [
            *self.enabled,
            HostMapping(context),
            *self.claims,
            CpuTopology(spec),
        ]

    def is_enabled(self, filter_class: type) -> bool:
        return any(isinstance(item, filter_class) for item in self.enabled)


def run(
    host_filters: Iterable[Any], hosts: Collection[Any], spec: Any
) -> dict[Any, Any]:
    """Return the first filter to reject each host that one rejects.

    :raises Crashed:
    """
    rejected: dict[Any, Any] = {}
    remaining = list(hosts)
    for host_filter in host_filters:
        if not remaining:
            break
        try:
            passed = set(host_filter.filter_all(remaining, spec) or ())
        except Exception as exc:
            raise Crashed(name_of(host_filter), exc) from exc
        rejected |= {
            host: host_filter for host in remaining if host not in passed
        }
        remaining = [host for host in remaining if host in passed]
    return rejected


def name_of(host_filter: Any) -> str:
    return type(host_filter).__name__
