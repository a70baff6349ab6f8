"""The flows and map entries that a host should have for its records.

This is their only definition. The agent writes the difference from it, and
``outfitter-metadata status`` reports the difference from it.
"""

from collections.abc import Iterable, Mapping
import dataclasses

from neutron_ovs_ext.model import records
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.switch import flows
from neutron_ovs_ext.switch import topology

#: The slot under which the flows for all ports are listed. No port has it.
SHARED = 0


@dataclasses.dataclass(frozen=True)
class SlotState:
    """What br-int, br-meta and HAProxy have for one Meta address."""

    integration_flows: flows.Flows
    meta_flows: flows.Flows
    #: The values hold signatures, and so are never printed.
    map_entries: Mapping[str, str] = dataclasses.field(repr=False)


def state(
    served: Iterable[records.Record], topology: topology.Topology, secret: str
) -> dict[int, SlotState]:
    """Return everything that serves these ports, by slot."""
    by_slot = {
        SHARED: SlotState(
            flows.shared_integration_flows(topology),
            flows.shared_meta_flows(topology),
            map_entries={},
        )
    }
    for record in served:
        by_slot[record.address.slot] = slot_state(record, topology, secret)
    return by_slot


def slot_state(
    record: records.Record, topology: topology.Topology, secret: str
) -> SlotState:
    """Return what serves one port. It depends on no other port."""
    return SlotState(
        flows.integration_flows(topology, record),
        flows.meta_flows(topology, record.address),
        config.map_entries(record.address, record.guest.identity, secret),
    )
