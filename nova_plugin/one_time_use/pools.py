"""Nova's pools of free devices, less those that are not to be given out."""

from collections.abc import Iterator, Mapping
import dataclasses
from typing import Any

from nova import objects
from nova.compute import pci_placement_translator as translator
from nova.pci import stats

# No pool spans two devices, except for the virtual functions of one. Its
# ``address`` is then their parent's.
Pool = dict[str, Any]


def is_for_port(request: Any) -> bool:
    return bool(request.source == objects.InstancePCIRequest.NEUTRON_PORT)


def suits(request: Any, resource_class: str | None) -> bool:
    """Check a request's class, which Nova leaves to Placement."""
    return any(
        not spec.get('resource_class')
        or translator.get_resource_class(spec['resource_class'], '', '')
        == resource_class
        for spec in request.spec
    )


@dataclasses.dataclass(frozen=True)
class Choice:
    """The pools that one claim may take from, by address."""

    unclean: frozenset[str]
    #: Empty if the scheduler does not allocate PCI devices.
    allocated: frozenset[str]
    classes: Mapping[str, str | None]

    def allows(self, pool: Pool, request: Any) -> bool:
        address = pool['address']
        if address in self.unclean:
            return False
        if is_for_port(request):
            return True
        if self.allocated and address not in self.allocated:
            return False
        return address not in self.classes or suits(
            request, self.classes[address]
        )


class Stats(stats.PciDeviceStats):
    #: Set during a claim. It also steers the fitting of NUMA nodes.
    choice: Choice | None = None
    #: The addresses that the scheduler is not told of.
    withheld: frozenset[str] = frozenset()

    def _filter_pools(
        self,
        pools: list[Pool],
        request: Any,
        numa_cells: Any,
        rp_uuids: list[str],
    ) -> Any:
        if choice := self.choice:
            pools = [x for x in pools if choice.allows(x, request)]
        return super()._filter_pools(pools, request, numa_cells, rp_uuids)

    def __iter__(self) -> Iterator[Pool]:
        pools = super().__iter__()
        return (x for x in pools if x['address'] not in self.withheld)
