"""The stored form of a served port: keys in its OVSDB ``other_config``.

A record holds everything that is needed to serve the port, so that a restarted
agent does not have to wait for the Neutron server.
"""

from collections.abc import Mapping
import dataclasses
import ipaddress
import json
from typing import Any

from neutron_ovs_ext import errors
from neutron_ovs_ext.model import addresses
from neutron_ovs_ext.model import guests
from outfitter import json_body

VERSION = '1'
KEY_PREFIX = 'outfitter_metadata_'
VERSION_KEY = 'outfitter_metadata_version'
IP_KEY = 'outfitter_metadata_ip'
MAC_KEY = 'outfitter_metadata_mac'
PORT_KEY = 'outfitter_metadata_port'
KEYS = (VERSION_KEY, IP_KEY, MAC_KEY, PORT_KEY)


class CorruptRecord(errors.MetadataError):
    pass


@dataclasses.dataclass(frozen=True)
class Record:
    plug: guests.Plug
    guest: guests.Guest
    address: addresses.Address
    #: The port's fields that a later release wrote, to be written back.
    unknown_fields: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def encode(record: Record) -> dict[str, str]:
    port = {**_encode_guest(record.guest), **record.unknown_fields}
    return {
        VERSION_KEY: VERSION,
        IP_KEY: record.address.ipv4,
        MAC_KEY: record.address.mac,
        PORT_KEY: json.dumps(port, separators=(',', ':')),
    }


def decode(
    stored: Mapping[str, str],
    port_id: str,
    plug: guests.Plug,
    address_range: addresses.Range,
    attached_mac: str = '',
) -> Record:
    if stored.get(VERSION_KEY) != VERSION:
        raise CorruptRecord(
            f'its version is {stored.get(VERSION_KEY)!r}, not {VERSION!r}'
        )
    address = address_range.find(stored.get(IP_KEY, ''))
    if address is None:
        raise CorruptRecord(
            f'{stored.get(IP_KEY)!r} is not a port address in '
            f'{address_range.network}'
        )
    if stored.get(MAC_KEY) != address.mac:
        raise CorruptRecord(
            f'{stored.get(MAC_KEY)!r} is not the MAC address of {address.ipv4}'
        )
    try:
        port = json_body.parse(stored.get(PORT_KEY, '').encode())
        guest = _decode_guest(port, attached_mac)
    except (guests.InvalidGuest, KeyError, TypeError, ValueError) as exc:
        raise CorruptRecord(f'{PORT_KEY} cannot be read: {exc!r}') from exc
    if guest.port_id != port_id:
        raise CorruptRecord(f'it was made for port {guest.port_id!r}')
    known = _encode_guest(guest)
    unknown = {name: port[name] for name in port if name not in known}
    return Record(plug, guest, address, unknown)


def _encode_guest(guest: guests.Guest) -> dict[str, Any]:
    return {
        'id': guest.port_id,
        **dataclasses.asdict(guest.identity),
        'sources': sorted(guest.sources),
        'neighbours': sorted(guest.neighbours),
        'mac': guest.mac,
        'fixed_ips': sorted(guest.fixed_ips),
    }


def _decode_guest(port: Any, attached_mac: str) -> guests.Guest:
    identity = guests.Identity(
        port['instance_id'], port['project_id'], port['fixed_ip']
    )
    sources = frozenset(guests.Source(*pair) for pair in port['sources'])
    # The first release stored no 'mac' or 'fixed_ips'. Until Neutron has been
    # asked, they are inferred from the other fields.
    fixed_ips = [identity.fixed_ip] if identity.fixed_ip else []
    return guests.Guest(
        port_id=port['id'],
        identity=identity,
        sources=sources,
        neighbours=frozenset(
            guests.Neighbour(*pair) for pair in port['neighbours']
        ),
        mac=port.get(
            'mac', _infer_mac(sources, identity.fixed_ip, attached_mac)
        ),
        fixed_ips=frozenset(port.get('fixed_ips', fixed_ips)),
    )


def _infer_mac(
    sources: frozenset[guests.Source], fixed_ip: str, attached_mac: str
) -> str | None:
    """Return the port's own MAC address, unless it is ambiguous."""
    fixed_cidr = str(ipaddress.ip_network(fixed_ip)) if fixed_ip else None
    with_fixed_ip = {mac for mac, cidr in sources if cidr == fixed_cidr}
    candidates = with_fixed_ip or {source.mac for source in sources}
    if attached_mac in candidates:
        return attached_mac
    return candidates.pop() if len(candidates) == 1 else None
