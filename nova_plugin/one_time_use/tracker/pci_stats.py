"""Nova's pools of free devices, without those that must not be given out."""

from collections.abc import Iterator, Mapping
import dataclasses
from typing import Any

from nova import objects
from nova.compute import pci_placement_translator
from nova.pci import stats
from oslo_log import log as logging

LOG = logging.getLogger(__name__)

# No pool spans two devices, except for the virtual functions of one. Its
# ``address`` is then their parent's.
Pool = dict[str, Any]


def is_for_port(request: Any) -> bool:
    return bool(request.source == objects.InstancePCIRequest.NEUTRON_PORT)


def accepts_class(request: Any, resource_class: str | None) -> bool:
    """Check a request's resource class, which Nova leaves to Placement."""
    return any(
        not spec.get('resource_class')
        or pci_placement_translator.get_resource_class(
            spec['resource_class'], '', ''
        )
        == resource_class
        for spec in request.spec
    )


@dataclasses.dataclass(frozen=True)
class Choice:
    """The pools that one claim may take from, by address."""

    instance: str
    #: The state of each device that must not be given out.
    unavailable: Mapping[str, str]
    #: Empty if the scheduler does not allocate PCI devices.
    allocated: frozenset[str]
    classes: Mapping[str, str | None]

    def allows(self, pool: Pool, request: Any) -> bool:
        objection = self._objection(pool['address'], request)
        if objection:
            LOG.debug(
                'The claim passes over device %s: %s.',
                pool['address'],
                objection,
                instance_uuid=self.instance,
            )
        return not objection

    def _objection(self, address: str, request: Any) -> str | None:
        if address in self.unavailable:
            return f'it is {self.unavailable[address]}'
        if is_for_port(request):
            return None
        if self.allocated and address not in self.allocated:
            return 'Placement allocated another device'
        if address in self.classes and not accepts_class(
            request, self.classes[address]
        ):
            return f'the request is not for its class, {self.classes[address]}'
        return None


class Stats(stats.PciDeviceStats):
    #: Set during a claim. It also restricts the fitting of NUMA nodes.
    choice: Choice | None = None
    #: The addresses that are not reported to the scheduler.
    withheld: frozenset[str] = frozenset()

    def _filter_pools(
        self,
        pools: list[Pool],
        request: Any,
        numa_cells: Any,
        rp_uuids: list[str],
    ) -> Any:
        if choice := self.choice:
            pools = [pool for pool in pools if choice.allows(pool, request)]
        return super()._filter_pools(pools, request, numa_cells, rp_uuids)

    def __iter__(self) -> Iterator[Pool]:
        pools = super().__iter__()
        return (pool for pool in pools if pool['address'] not in self.withheld)
