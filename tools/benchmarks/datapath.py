"""What distributed metadata costs a host's other traffic, on a real kernel.

The switch is in the small virtual machine, with the kernel's datapath and no
agent. It forwards normally, with and without the flows of one port.
"""

import json
import statistics
import sys

import openstack
import prettytable

from benchmarks import arguments
from cloud_sandbox import process
from cloud_sandbox.lab import hosts
from cloud_sandbox.lab import vm
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from neutron_ovs_ext.model import records
from neutron_ovs_ext.switch import flows
from neutron_ovs_ext.switch import ofctl
from neutron_ovs_ext.switch import topology

_PEERS = 200
_CONNECTIONS = 20_000
_ROUNDS = 5
_MAC, _ROUTER_MAC = 'fa:16:3e:00:00:05', 'fa:16:3e:00:00:01'
_RANGE = addresses.Range('240.0.0.0/16', 'fa:16:ee:00:00:00')
_PEER_PATTERNS = {4: '%d.0.0.9', 6: '2001:db8:%x::9'}

_SET_UP = f"""
sysctl -q net.netfilter.nf_conntrack_udp_timeout=900
ovs-vsctl set Open_vSwitch . other_config:max-idle=120000 -- add-br br-int
ip link add guest address {_MAC} up type veth peer port
ip link set port up
ovs-vsctl add-port br-int port -- set Interface port ofport_request=5
ip address add 10.1.0.5/24 dev guest
ip address add fd00:1::5/64 dev guest nodad
for router in 10.1.0.1 fd00:1::1; do
    ip neigh add $router lladdr {_ROUTER_MAC} dev guest
    ip route add default via $router
done
"""
# One packet to each peer: the start of a connection that nobody answers.
_CONNECT = """
import socket, sys
for number in range(11, 11 + int(sys.argv[2])):
    peer = sys.argv[1] % (number + (number >= 127))
    family = socket.AF_INET6 if ':' in peer else socket.AF_INET
    with socket.socket(family) as client:
        client.setblocking(False)
        client.connect_ex((peer, 443))
"""
_TRACK = 'priority=1,in_port=5,udp,actions=ct(commit,zone=1)'
_SEND = """
import socket, sys
client = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for port in range(1, int(sys.argv[1]) + 1):
    client.sendto(b'', ('10.1.0.1', port))
"""
_TIME = """
import subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - began)
"""


def _port_flows() -> list[str]:
    guest = guests.Guest(
        'port',
        guests.Identity('instance', 'project', '10.1.0.5'),
        frozenset(
            guests.Source(_MAC, cidr)
            for cidr in ('10.1.0.5/32', 'fd00:1::5/128', 'fe80::/10')
        ),
        frozenset(),
        _MAC,
        frozenset({'10.1.0.5', 'fd00:1::5'}),
    )
    record = records.Record(guests.Plug('port', 5), guest, _RANGE.address(5))
    layout = topology.Topology(_RANGE.gateway, 80, 1, (4, 6), 1, 2, 3)
    rendered = ofctl.render(flows.integration_flows(layout, record))
    return [
        f'{flow.match},actions={flow.actions}' for flow in rendered.values()
    ]


def _python(host: hosts.Host, script: str, *words: object) -> str:
    return host.run(sys.executable, '-S', '-c', script, *words)


def _add_flow(host: hosts.Host, flow: str) -> None:
    host.run('ovs-ofctl', '-OOpenFlow13', 'add-flow', 'br-int', flow)


def _cached_flows(host: hosts.Host, version: int) -> int:
    """Return how many flows the datapath needs for the guest's peers."""
    host.run('ovs-appctl', 'revalidator/purge')
    _python(host, _CONNECT, _PEER_PATTERNS[version], _PEERS)
    host.run('ovs-appctl', 'revalidator/wait')
    ether_type = {4: '0x0800', 6: '0x86dd'}[version]
    return sum(
        f'dst={_ROUTER_MAC}' in line and f'eth_type({ether_type})' in line
        for line in host.run('ovs-appctl', 'dpctl/dump-flows').splitlines()
    )


def _milliseconds(host: hosts.Host, *command: object) -> int:
    samples = [float(_python(host, _TIME, *command)) for _ in range(_ROUNDS)]
    return round(statistics.median(samples) * 1000)


def _measure(host: hosts.Host) -> list[tuple[str, int, int]]:
    host.run('sh', '-ec', _SET_UP)
    without = {version: _cached_flows(host, version) for version in (4, 6)}
    for flow in _port_flows():
        _add_flow(host, flow)
    rows = [
        (
            f'Datapath flows for {_PEERS} IPv{version} peers',
            without[version],
            _cached_flows(host, version),
        )
        for version in (4, 6)
    ]
    _add_flow(host, _TRACK)
    _python(host, _SEND, _CONNECTIONS)
    tracked = int(host.run('sysctl', '-n', 'net.netfilter.nf_conntrack_count'))
    zone = _RANGE.address(5).zone
    return [
        *rows,
        (
            f'A request, and one with a flush, at {tracked:,} connections, ms',
            _milliseconds(host, 'ovs-ofctl', 'probe', 'br-int'),
            _milliseconds(host, 'ovs-ofctl', 'ct-flush-zone', 'br-int', zone),
        ),
    ]


def main() -> None:
    given = arguments.parse(arguments.parser('datapath'))
    process.progress('Booting the small virtual machine')
    with vm.VirtualHost(openstack.connect(cloud='admin')) as host:
        rows = _measure(host)
    headings = ('Measure', 'Without', 'With')
    if given.json:
        keys = [heading.lower() for heading in headings]
        print(json.dumps([dict(zip(keys, row, strict=True)) for row in rows]))
    else:
        table = prettytable.PrettyTable(headings, align='l')
        table.add_rows([list(row) for row in rows])
        print(table)


if __name__ == '__main__':
    main()
