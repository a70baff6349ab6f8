"""What is in place for each port, read from the switch and the proxy."""

import collections
from collections.abc import Iterator
import dataclasses
import re
from typing import Any

from neutron.agent.common import ovs_lib

from neutron_ovs_ext import flows
from neutron_ovs_ext import kernel
from neutron_ovs_ext import names
from neutron_ovs_ext import records
from neutron_ovs_ext import settings
from neutron_ovs_ext import store
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import process
from neutron_ovs_ext.proxy import runtime

_MAC = re.compile(r'\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b')


@dataclasses.dataclass(frozen=True)
class PortStatus:
    port: str
    device: str
    instance: str = ''
    meta_ipv4: str = ''
    meta_ipv6: str = ''
    meta_mac: str = ''
    flows: bool = False
    proxy: bool = False
    problem: str = ''


def collect(int_br: Any, options: settings.Settings) -> Iterator[PortStatus]:
    entries = runtime.Runtime(options.folder).entries()
    integration = _Flows(int_br)
    meta = _Flows(ovs_lib.OVSBridge(names.META_BRIDGE))
    # How many flows a port has does not depend on the ports' numbers.
    net = options.topology(to_meta=0, to_int=0, tap=0)
    listening = process.Process(options.folder).is_on_tap()
    for row in store.Store(int_br).rows():
        if not row.stored:
            if row.instance_id:
                yield _unserved(row, "it is down, or the agent's log says why")
            continue
        try:
            record = records.decode(
                row.stored, row.port_id, row.plug, options.addresses
            )
        except records.CorruptRecord as exc:
            yield _unserved(row, f'its record is invalid: {exc}')
            continue
        address, identity = record.address, record.guest.identity
        wanted = config.map_entries(address, identity, options.nova.secret)
        yield PortStatus(
            port=row.port_id,
            device=row.plug.name,
            instance=identity.instance_id,
            meta_ipv4=address.ipv4,
            meta_ipv6=address.ipv6 if 6 in options.ip_versions else '',
            meta_mac=address.mac,
            flows=(
                integration.count(address.mac, f'in_port={row.plug.ofport}')
                == len(set(flows.integration_flows(net, record)))
                and meta.count(address.mac)
                == len(flows.meta_flows(net, address, cookie=0))
                and meta.shared == len(flows.meta_defaults(net))
            ),
            proxy=listening and wanted.items() <= entries.items(),
        )


def _unserved(row: store.Row, why: str) -> PortStatus:
    return PortStatus(row.port_id, row.plug.name, row.instance_id, problem=why)


class _Flows:
    """The extension's flows on a bridge, by the ports and MACs they name."""

    def __init__(self, bridge: Any) -> None:
        self._naming: dict[str, set[str]] = collections.defaultdict(set)
        #: How many name no MAC address, and so serve every port.
        self.shared = 0
        for line in kernel.dump_flows(bridge):
            match = line.partition(' actions=')[0]
            # A learnt flow comes and goes.
            if f' priority={flows.PRIORITY},' in match and (
                'hard_timeout' not in match
            ):
                macs = _MAC.findall(line)
                self.shared += not macs
                for word in macs + re.findall(r'in_port=\d+', match):
                    self._naming[word].add(line)

    def count(self, *words: str) -> int:
        """Count the flows that have any of the words."""
        return len(set().union(*(self._naming[word] for word in words)))
