"""What is in place for each port, read from the switch and the proxy."""

from collections.abc import Iterable, Iterator
import dataclasses
import re
from typing import Any

from neutron.agent.common import ovs_lib

from neutron_ovs_ext import bridges
from neutron_ovs_ext import errors
from neutron_ovs_ext import flows
from neutron_ovs_ext import records
from neutron_ovs_ext import settings
from neutron_ovs_ext import store
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import runtime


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
    meta = _Flows(ovs_lib.OVSBridge(bridges.META_BRIDGE))
    # How many flows a port has does not depend on the ports' numbers.
    net = options.topology(to_meta=0, to_int=0, tap=0)
    for row in store.Store(int_br).rows():
        try:
            record = records.decode(
                row.stored, row.port_id, row.plug, options.addresses
            )
        except records.CorruptRecord as exc:
            yield PortStatus(row.port_id, row.plug.name, problem=str(exc))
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
                and meta.count_shared() == len(flows.meta_defaults(net))
            ),
            proxy=wanted.items() <= entries.items(),
        )


class _Flows:
    """The extension's flows on a bridge, each as the set of its words."""

    def __init__(self, bridge: Any) -> None:
        self._flows = [
            set(re.findall(r'in_port=\d+|(?:\w\w:){5}\w\w', line))
            for line in dump(bridge)
            # A learnt flow comes and goes.
            if f' priority={flows.PRIORITY},' in line
            and 'hard_timeout' not in line.partition('actions=')[0]
        ]

    def count(self, *words: str) -> int:
        """Count the flows that have any of the words."""
        return sum(not x.isdisjoint(words) for x in self._flows)

    def count_shared(self) -> int:
        return sum(all(':' not in word for word in x) for x in self._flows)


def dump(bridge: Any) -> Iterable[str]:
    """Return a bridge's flows as text; none if there is no such bridge."""
    if not bridge.bridge_exists(bridge.br_name):
        return []
    bridge.use_at_least_protocol('OpenFlow13')
    text: str | None = bridge.run_ofctl('dump-flows', [])
    if text is None:
        raise errors.MetadataError(
            f'The flows of {bridge.br_name} cannot be read. Is ovs-vswitchd '
            f'running?'
        )
    return text.splitlines()
