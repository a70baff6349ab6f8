"""What is served: an instance's port, where it is plugged, and as whom."""

from collections.abc import Callable, Iterable
import dataclasses
import ipaddress
import re
from typing import Any, NamedTuple

import netaddr

from neutron_ovs_ext import errors

_LINK_LOCAL = 'fe80::/10'
_ANYWHERE = ('0.0.0.0/0', '::/0')
# A tenant chooses a port's device_id, and it ends up in HAProxy's commands.
_IDENTIFIER = re.compile(r'[A-Za-z0-9_.-]{1,255}')
_MAC = re.compile(r'[0-9a-f]{2}(:[0-9a-f]{2}){5}')


class InvalidGuest(errors.MetadataError):
    pass


class Plug(NamedTuple):
    """A port's place on the integration bridge."""

    name: str
    ofport: int


class Source(NamedTuple):
    """A MAC address, and a network that requests from it may come from."""

    mac: str
    cidr: str


class Neighbour(NamedTuple):
    """A DHCP port, which a guest may use as its next hop to the metadata."""

    ipv4: str
    mac: str


@dataclasses.dataclass(frozen=True)
class Identity:
    """What Nova is told about a request."""

    instance_id: str
    project_id: str
    fixed_ip: str

    def __post_init__(self) -> None:
        for text in (self.instance_id, self.project_id):
            if not _IDENTIFIER.fullmatch(text):
                raise InvalidGuest(f'{text!r} is not a valid id')
        if self.fixed_ip != '':
            _check(ipaddress.ip_address, self.fixed_ip)


@dataclasses.dataclass(frozen=True)
class Guest:
    port_id: str
    identity: Identity
    sources: frozenset[Source]
    neighbours: frozenset[Neighbour]

    def __post_init__(self) -> None:
        for source in self.sources:
            _check(ipaddress.ip_network, source.cidr)
        for neighbour in self.neighbours:
            _check(ipaddress.IPv4Address, neighbour.ipv4)
        for mac in [x.mac for x in self.sources | self.neighbours]:
            if not _MAC.fullmatch(mac):
                raise InvalidGuest(f'{mac!r} is not a MAC address')


def is_served_on(port: Any, host: str) -> bool:
    """Tell whether Neutron's port object is an instance's, up and here."""
    return bool(
        port.device_id
        and port.device_owner.startswith('compute:')
        and port.admin_state_up
        and port.binding_levels
        # Either end of a live migration may be running the guest.
        and any(
            host in (binding.host, (binding.profile or {}).get('migrating_to'))
            for binding in port.bindings
        )
    )


def from_port(port: Any, neighbours: frozenset[Neighbour]) -> Guest:
    mac = _mac(port.mac_address)
    fixed_ips = sorted(
        (x.ip_address for x in port.fixed_ips), key=lambda ip: ip.version
    )
    pairs = [(mac, ip) for ip in fixed_ips] + [
        (_mac(x.mac_address), x.ip_address) for x in port.allowed_address_pairs
    ]
    macs = {mac, *(pair_mac for pair_mac, _ in pairs)}
    if getattr(port.security, 'port_security_enabled', True):
        # A guest makes up its own link-local address.
        pairs += [(x, _LINK_LOCAL) for x in macs]
    else:
        pairs = [(x, network) for x in macs for network in _ANYWHERE]
    return Guest(
        port_id=port.id,
        identity=Identity(
            instance_id=port.device_id,
            project_id=port.project_id,
            fixed_ip=str(fixed_ips[0]) if fixed_ips else '',
        ),
        sources=frozenset(
            Source(x, str(ipaddress.ip_network(str(ip), strict=False)))
            for x, ip in pairs
        ),
        neighbours=neighbours,
    )


def neighbours_among(dhcp_ports: Iterable[Any]) -> frozenset[Neighbour]:
    # Each gets its real MAC address: a live one serves DNS as well.
    return frozenset(
        Neighbour(str(x.ip_address), _mac(port.mac_address))
        for port in dhcp_ports
        for x in port.fixed_ips
        if x.ip_address.version == 4
    )


def _mac(address: object) -> str:
    return str(netaddr.EUI(str(address), dialect=netaddr.mac_unix_expanded))


def _check(parse: Callable[[str], object], text: str) -> None:
    try:
        if '%' not in text:  # ipaddress takes any text for an IPv6 scope.
            parse(text)
            return
    except ValueError:
        pass
    raise InvalidGuest(f'{text!r} is not a valid IP address')
