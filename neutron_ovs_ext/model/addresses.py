"""The Meta addresses, by which the host identifies each port."""

import dataclasses
import ipaddress
import re

from neutron_ovs_ext import errors

IPV6_RANGE = ipaddress.IPv6Network('fe80:ffff:a9fe:a9fe::/64')

_GATEWAY_SLOT = 1
_MAX_SLOTS = 1 << 14
# Each slot has a conntrack zone that Neutron's firewall does not use. The
# openvswitch firewall uses those up to 4094, and the iptables firewall those
# from 4097 to the highest.
_HIGHEST_ZONE = 0xFFFF
_FIRST_IPTABLES_ZONE = 4097


class RangeFull(errors.MetadataError):
    """Every Meta address is in use."""


@dataclasses.dataclass(frozen=True)
class Address:
    """One slot of the range, and everything that follows from its number."""

    slot: int
    ipv4: str
    ipv6: str
    mac: str
    zone: int


class Range:
    """The slots that ``provider_cidr`` and ``provider_base_mac`` describe."""

    def __init__(
        self, cidr: str, base_mac: str, iptables_firewall: bool = False
    ) -> None:
        self.network = _parse_network(cidr)
        self._mac_prefix = _parse_mac_prefix(base_mac)
        self._iptables_firewall = iptables_firewall
        self.gateway = self.address(_GATEWAY_SLOT)
        broadcast = self.network.num_addresses - 1
        # A port keeps any of these, also if the firewall driver changes.
        self._valid = range(_GATEWAY_SLOT + 1, min(broadcast, _MAX_SLOTS))
        limit = _FIRST_IPTABLES_ZONE if iptables_firewall else _MAX_SLOTS
        #: The slots that new ports get.
        self.slots = range(_GATEWAY_SLOT + 1, min(broadcast, limit))

    def address(self, slot: int) -> Address:
        is_low = self._iptables_firewall and slot < _FIRST_IPTABLES_ZONE
        return Address(
            slot=slot,
            ipv4=str(self.network[slot]),
            ipv6=str(IPV6_RANGE[slot]),
            mac=f'{self._mac_prefix}:{slot >> 8:02x}:{slot & 0xFF:02x}',
            zone=(_FIRST_IPTABLES_ZONE if is_low else _HIGHEST_ZONE) - slot,
        )

    def find(self, ipv4: str) -> Address | None:
        """Return the address with this Meta IP, if a port may have it."""
        try:
            slot = int(ipaddress.IPv4Address(ipv4)) - int(self.network[0])
        except ValueError:
            return None
        return self.address(slot) if slot in self._valid else None

    def find_ipv6(self, ipv6: str) -> Address | None:
        """Return the address with this Meta IPv6 address, if there is one."""
        try:
            slot = int(ipaddress.IPv6Address(ipv6)) - int(IPV6_RANGE[0])
        except ValueError:
            return None
        return self.address(slot) if slot in self._valid else None


class Allocator:
    """Hands out the slots in turn, so that a released one is reused last."""

    def __init__(self, addresses: Range) -> None:
        self._range = addresses
        self._taken: set[int] = set()
        self._next = 0

    def take(self) -> Address:
        slots = self._range.slots
        for step in range(len(slots)):
            slot = slots[(self._next + step) % len(slots)]
            if slot not in self._taken:
                self._next = slots.index(slot) + 1
                self._taken.add(slot)
                return self._range.address(slot)
        raise RangeFull(
            f'all {len(slots)} addresses that this host can use of [METADATA] '
            f'provider_cidr {self._range.network} are in use'
        )

    def claim(self, address: Address) -> bool:
        """Take a given address. Return False if it is already taken."""
        if address.slot in self._taken:
            return False
        self._taken.add(address.slot)
        slots = self._range.slots
        if address.slot in slots:
            self._next = max(self._next, slots.index(address.slot) + 1)
        return True

    def release(self, address: Address) -> None:
        self._taken.discard(address.slot)


def _parse_network(cidr: str) -> ipaddress.IPv4Network:
    try:
        network = ipaddress.IPv4Network(cidr)
    except ValueError as exc:
        raise errors.MetadataError(
            f'[METADATA] provider_cidr is not an IPv4 network: {exc}.'
        ) from None
    if network.num_addresses < 4:
        raise errors.MetadataError(
            f'[METADATA] provider_cidr {network} is too small: it has to hold '
            f'a gateway and one address for each port on this host.'
        )
    for unusable in (
        '0.0.0.0/8',
        '127.0.0.0/8',
        '169.254.169.254',
        '224.0.0.0/4',
    ):
        if network.overlaps(ipaddress.IPv4Network(unusable)):
            raise errors.MetadataError(
                f'[METADATA] provider_cidr {network} overlaps {unusable}. '
                f'Choose a unicast range that this host does not use.'
            )
    return network


def _parse_mac_prefix(base_mac: str) -> str:
    """Return the first four octets. The last two are the slot."""
    mac = base_mac.lower()
    if not re.fullmatch(r'[0-9a-f][02468ace](:[0-9a-f]{2}){5}', mac):
        raise errors.MetadataError(
            f'[METADATA] provider_base_mac {base_mac!r} is not a unicast MAC '
            f'address such as fa:16:ee:00:00:00.'
        )
    return mac[:11]
