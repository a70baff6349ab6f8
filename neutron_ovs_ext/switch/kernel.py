"""The host kernel's end of the datapath: ``tap-meta`` and its routes."""

import ipaddress
import pathlib
from typing import Any

from neutron.agent.linux import ip_lib
from neutron.agent.linux import utils
from neutron.privileged.agent.linux import ip_lib as priv_ip_lib
from neutron_lib import exceptions

from neutron_ovs_ext import errors
from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.switch import flows
from neutron_ovs_ext.switch import tap

# Replies to the Meta IPv6 range go through this dummy neighbour, so that the
# kernel never has to discover one. br-meta looks only at the IP address.
_NEXT_HOP = 'fe80::a9fe:1'
_IPV6_SETTINGS = pathlib.Path('/proc/sys/net/ipv6/conf')


def run(*command: str, stdin: bytes) -> str:
    return _execute(command, process_input=stdin)


def run_as_root(*command: str) -> str:
    return _execute(command, run_as_root=True, privsep_exec=True)


def _execute(command: tuple[str, ...], **options: Any) -> str:
    try:
        output: str = utils.execute(
            list(command), log_fail_as_error=False, **options
        )
    except (exceptions.ProcessExecutionError, OSError) as exc:
        raise errors.MetadataError(f'{command[0]} failed: {exc}') from exc
    return output


def check_routes(network: ipaddress.IPv4Network) -> None:
    """Refuse a range that would take over some of the host's own traffic."""
    tap_index = tap.index()
    # ip_lib.list_ip_routes() reads only one table, and fails on a route that
    # has no device, such as a blackhole.
    for route in priv_ip_lib.list_ip_routes(None, 4):
        destination = utils.get_attr(route, 'RTA_DST')
        is_ours = tap_index and utils.get_attr(route, 'RTA_OIF') == tap_index
        if not destination or is_ours:
            continue
        cidr = ipaddress.IPv4Network((destination, route['dst_len']))
        if network.overlaps(cidr):
            raise errors.MetadataError(
                f"[METADATA] provider_cidr {network} overlaps this host's "
                f'route to {cidr}. Choose a range that the host does not use.'
            )


def configure_tap(options: settings.Settings) -> None:
    """Give tap-meta its addresses and routes. Correct ones are left alone."""
    device = ip_lib.IPDevice(names.TAP)
    gateway = options.addresses.gateway
    cidr = f'{gateway.ipv4}/{options.addresses.network.prefixlen}'
    for stale in _cidrs(device, ip_version=4) - {cidr}:
        device.addr.delete(stale)
    if cidr not in _cidrs(device, ip_version=4):
        device.addr.add(cidr, add_broadcast=False)
    # Setting a link up starts another privsep daemon, so only do it if needed.
    (link,) = ip_lib.get_devices_info(None, ifname=names.TAP)
    if link['operstate'] == 'DOWN':
        device.link.set_up()
    if 6 in options.ip_versions:
        _configure_ipv6(device, gateway)


def _configure_ipv6(device: Any, gateway: addresses.Address) -> None:
    # A hardened host disables IPv6 on every new interface. Duplicate address
    # detection would only delay the proxy's start.
    for name in ('accept_dad', 'disable_ipv6'):
        if int((_IPV6_SETTINGS / names.TAP / name).read_text()):
            run_as_root('sysctl', '-w', f'net.ipv6.conf.{names.TAP}.{name}=0')
    cidr = f'{flows.METADATA_IPV6}/64'
    if cidr not in _cidrs(device, ip_version=6):
        device.addr.add(cidr, scope='link', add_broadcast=False)
    # HAProxy cannot bind to a tentative address.
    device.addr.wait_until_address_ready(flows.METADATA_IPV6)
    device.neigh.add(_NEXT_HOP, gateway.mac)
    device.route.add_route(str(addresses.IPV6_RANGE), via=_NEXT_HOP)


def _cidrs(device: Any, ip_version: int) -> set[str]:
    return {found['cidr'] for found in device.addr.list(ip_version=ip_version)}
