"""An instance's port: where it is plugged, its addresses and its identity."""

from collections.abc import Callable, Iterable
import dataclasses
import ipaddress
import itertools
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
    """A port has a value that cannot be put in a flow or in the map."""


class NotServed(errors.MetadataError):
    """A port is not one that this host should serve."""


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
    #: The port's own MAC address. None if an old record is ambiguous.
    mac: str | None
    fixed_ips: frozenset[str]

    def __post_init__(self) -> None:
        for fixed_ip in self.fixed_ips:
            _check(ipaddress.ip_address, fixed_ip)
        for source in self.sources:
            _check(ipaddress.ip_network, source.cidr)
        for neighbour in self.neighbours:
            _check(ipaddress.IPv4Address, neighbour.ipv4)
        for mac in [peer.mac for peer in self.sources | self.neighbours]:
            if not _MAC.fullmatch(mac):
                raise InvalidGuest(f'{mac!r} is not a MAC address')
        if self.mac is not None and self.mac not in self.source_macs:
            raise InvalidGuest(
                f'{self.mac!r} is not a MAC address of the port'
            )

    @property
    def source_macs(self) -> set[str]:
        """The MAC addresses of the port and of its allowed address pairs."""
        return {source.mac for source in self.sources}


def check_served_on(port: Any, host: str) -> None:
    """Raise NotServed unless a port is an instance's, up, and bound here."""
    if not port.device_owner.startswith('compute:'):
        raise NotServed(
            f"its device_owner, {port.device_owner!r}, is not an instance's"
        )
    if not port.device_id:
        raise NotServed('it has no device_id')
    if not port.admin_state_up:
        raise NotServed('it is administratively down')
    # Either end of a live migration may be running the guest.
    if not any(
        host in (binding.host, (binding.profile or {}).get('migrating_to'))
        for binding in port.bindings
    ):
        raise NotServed(f'it is neither bound nor migrating to {host}')
    if not port.binding_levels:
        raise NotServed('its binding has failed or is not complete')


def is_only_status(changed_fields: set[str], old: Any, new: Any) -> bool:
    """Tell whether an update of a port changes nothing that is read here.

    Every new port has one, as it becomes active. The binding levels that the
    server pushes never equal those that the agent has pulled.
    """
    return (
        old is not None
        and changed_fields <= {'status', 'binding_levels'}
        and bool(old.binding_levels) == bool(new.binding_levels)
    )


def from_port(port: Any, neighbours: frozenset[Neighbour]) -> Guest:
    mac = _mac(port.mac_address)
    fixed_ips = sorted(
        (fixed.ip_address for fixed in port.fixed_ips),
        key=lambda ip: ip.version,
    )
    pairs = [(mac, ip) for ip in fixed_ips] + [
        (_mac(pair.mac_address), pair.ip_address)
        for pair in port.allowed_address_pairs
    ]
    macs = {mac, *(pair_mac for pair_mac, _ in pairs)}
    if getattr(port.security, 'port_security_enabled', True):
        # A guest chooses its own link-local address.
        pairs += [(source_mac, _LINK_LOCAL) for source_mac in macs]
    else:
        pairs = list(itertools.product(macs, _ANYWHERE))
    return Guest(
        port_id=port.id,
        identity=Identity(
            instance_id=port.device_id,
            project_id=port.project_id,
            fixed_ip=str(fixed_ips[0]) if fixed_ips else '',
        ),
        sources=frozenset(
            Source(
                source_mac, str(ipaddress.ip_network(str(ip), strict=False))
            )
            for source_mac, ip in pairs
        ),
        neighbours=neighbours,
        mac=mac,
        fixed_ips=frozenset(map(str, fixed_ips)),
    )


def neighbours_among(dhcp_ports: Iterable[Any]) -> frozenset[Neighbour]:
    # The real MAC address is used, as a running DHCP port also serves DNS.
    return frozenset(
        Neighbour(str(fixed.ip_address), _mac(port.mac_address))
        for port in dhcp_ports
        for fixed in port.fixed_ips
        if fixed.ip_address.version == 4
    )


def _mac(address: object) -> str:
    return str(netaddr.EUI(str(address), dialect=netaddr.mac_unix_expanded))


def _check(parse: Callable[[str], object], text: str) -> None:
    try:
        if '%' not in text:  # ipaddress accepts any text as an IPv6 scope.
            parse(text)
            return
    except ValueError:
        pass
    raise InvalidGuest(f'{text!r} is not a valid IP address')
