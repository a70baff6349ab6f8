"""The host kernel's end of the datapath: ``tap-meta`` and its sockets."""

import ipaddress
import json
import pathlib
import socket
from typing import Any

from neutron.agent.linux import utils
from neutron_lib import exceptions
from oslo_log import log as logging

from neutron_ovs_ext import addresses
from neutron_ovs_ext import errors
from neutron_ovs_ext import flows
from neutron_ovs_ext import names
from neutron_ovs_ext import settings

LOG = logging.getLogger(__name__)

# Replies to the Meta IPv6 range go through this made-up neighbour, so that
# the kernel never has to discover one. br-meta looks only at the IP address.
_NEXT_HOP = 'fe80::a9fe:1'
_IPV6_SETTINGS = pathlib.Path('/proc/sys/net/ipv6/conf')


def run_as_root(*command: str, stdin: str | None = None) -> str:
    try:
        output: str = utils.execute(
            list(command),
            process_input=stdin,
            run_as_root=True,
            privsep_exec=True,
            log_fail_as_error=False,
        )
    except (exceptions.ProcessExecutionError, OSError) as exc:
        raise errors.MetadataError(f'{command[0]} failed: {exc}') from exc
    return output


def check_routes(network: ipaddress.IPv4Network) -> None:
    """Refuse a range that would take over some of the host's own traffic."""
    for route in _ip('route', 'show', 'table', 'all'):
        if route['dst'] == 'default' or route.get('dev') == names.TAP:
            continue
        if network.overlaps(ipaddress.IPv4Network(route['dst'])):
            raise errors.MetadataError(
                f"[METADATA] provider_cidr {network} overlaps this host's "
                f'route to {route["dst"]}. Choose a range that the host does '
                f'not use.'
            )


def tap_index() -> int | None:
    try:
        return socket.if_nametoindex(names.TAP)
    except OSError:
        return None


def configure_tap(options: settings.Settings) -> None:
    gateway = options.addresses.gateway
    cidr = f'{gateway.ipv4}/{options.addresses.network.prefixlen}'
    present = {
        f'{address["local"]}/{address["prefixlen"]}'
        for link in _ip('address', 'show', 'dev', names.TAP)
        for address in link['addr_info']
    }
    commands = [
        *(f'address delete {stale}' for stale in present - {cidr}),
        f'address replace {cidr}',
        'link set up',
    ]
    if 6 in options.ip_versions:
        # A hardened host has IPv6 off on every new interface.
        if int((_IPV6_SETTINGS / names.TAP / 'disable_ipv6').read_text()):
            setting = f'net.ipv6.conf.{names.TAP}.disable_ipv6=0'
            run_as_root('sysctl', '-w', setting)
        commands += [
            f'address replace {flows.METADATA_IPV6}/64 nodad',
            f'neighbour replace {_NEXT_HOP} lladdr {gateway.mac}',
            f'route replace {addresses.IPV6_RANGE} via {_NEXT_HOP}',
        ]
    run_as_root(
        *('ip', '-batch', '-'),
        stdin=''.join(f'{x} dev {names.TAP}\n' for x in commands),
    )


def end_connections(address: addresses.Address) -> None:
    """Drop the host's connections to an address that is given up.

    Until they time out, they would go on resending the last holder's
    metadata to the next one.
    """
    peers = f'dst {address.ipv4} or dst [{address.ipv6}]'
    try:
        run_as_root('ss', '--kill', '--tcp', '--numeric', *peers.split())
    except errors.MetadataError as exc:
        LOG.warning(
            'Connections to %s are left to expire: %s', address.ipv4, exc
        )


def _ip(*words: str) -> Any:
    return json.loads(utils.execute(['ip', '-4', '-json', *words]) or '[]')


def dump_flows(bridge: Any) -> list[str]:
    """Return a bridge's flows as text; none if there is no such bridge."""
    if not bridge.bridge_exists(bridge.br_name):
        return []
    return run_as_root(
        'ovs-ofctl', '--protocols=OpenFlow13', 'dump-flows', bridge.br_name
    ).splitlines()
